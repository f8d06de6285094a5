"""A name that Seckill does not know is refused, since ignoring it would drop what its sender meant.

If it is close to a real one, as `quantty` is, the refusal suggests that one.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import islice

from rapidfuzz.distance import OSA

MAX_CHECKED = 100
_MISTAKEN = {"status": "state", "state": "status", "qty": "quantity"}


def meant(name: str, real: Iterable[str]) -> str | None:
    """Return the real name that this one is a misspelling of, if there is one."""
    plain = plain_name(name)
    spellings = {plain, plain.removesuffix("id"), _MISTAKEN.get(plain, plain)}
    distances = {
        each: min(
            OSA.distance(spelling, plain_name(each), score_cutoff=2) for spelling in spellings
        )
        for each in real
    }
    near = [each for each, distance in distances.items() if distance <= (2 if len(each) > 8 else 1)]
    return min(near, key=distances.__getitem__, default=None)


def unknown_names(sent: Iterable[str], real: Collection[str]) -> dict[str, list[str]]:
    """Return a message for each name that is not a real one."""
    errors = {}
    for name in islice((name for name in sent if name not in real), MAX_CHECKED):
        hint = f" Did you mean {right}?" if (right := meant(name, real)) else ""
        errors[name[:100].encode(errors="replace").decode()] = [f"There is no such name.{hint}"]
    return errors


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:100]).casefold())
