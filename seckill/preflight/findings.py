"""A finding is one thing that is wrong, with what to do about it. A blocker would harm a sale."""

from typing import NamedTuple


class Finding(NamedTuple):
    check: str  # A program can rely on this name. docs/operations.md lists them.
    is_blocker: bool
    cause: str
    cure: str


def blocker(check: str, cause: str, cure: str) -> Finding:
    return Finding(check, True, cause, cure)


def warning(check: str, cause: str, cure: str) -> Finding:
    return Finding(check, False, cause, cure)
