"""Merges an operator's edit of one field with what colleagues have saved since the form opened.

Each function compares three values: what the form had `shown`, what was `typed`, and what is
`stored` now. A change by only one side is kept. Where both sides changed the same thing, the typed
value stands in the result, and a clash is reported beside it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple


class Clash(NamedTuple):
    stored: Any
    typed: Any


class Merged(NamedTuple):
    value: Any
    clashes: list[Clash]


def merge_value(shown: Any, typed: Any, stored: Any) -> Merged:
    if typed == shown:
        return Merged(stored, [])
    if stored in (shown, typed):
        return Merged(typed, [])
    return Merged(typed, [Clash(stored, typed)])


def merge_choices(shown: list[str], typed: list[str], stored: list[str]) -> Merged:
    """A choice is either made or not, so two people's changes to a list of them never clash."""
    kept = [choice for choice in stored if choice in typed or choice not in shown]
    added = [choice for choice in typed if choice not in shown and choice not in stored]
    return Merged(kept + added, [])


def merge_lines(shown: str, typed: str, stored: str, *, key: Callable[[str], str]) -> Merged:
    """Merges each line with the lines that have the same key. A deleted line counts as empty."""
    whole = merge_value(shown, typed, stored)
    if not whole.clashes:
        return whole
    shown_lines = {key(line): line for line in shown.splitlines()}
    stored_lines = {key(line): line for line in stored.splitlines()}
    order_then = [name for name in shown_lines if name in stored_lines]
    order_now = [name for name in stored_lines if name in shown_lines]
    if order_then != order_now:  # The typed order would undo the colleague's.
        return whole

    # The typed lines stay a list, so that a key that was typed twice is still refused later.
    typed_lines = [(key(line), line) for line in typed.splitlines() if line.strip()]
    typed_names = {name for name, _line in typed_lines}
    for position, name in enumerate(stored_lines):
        if name not in typed_names:
            typed_lines.insert(position, (name, ""))
    lines = [
        merge_value(shown_lines.get(name, ""), line, stored_lines.get(name, ""))
        for name, line in typed_lines
    ]
    text = "".join(f"{line.value}\n" for line in lines if line.value)
    return Merged(text, [clash for line in lines for clash in line.clashes])
