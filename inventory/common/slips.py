"""A slip is a misspelt name, such as `quantty`, which would otherwise be ignored in silence.

Only a name that is close to a real one counts as a slip. Other unknown names are let through.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import islice

from rapidfuzz.distance import OSA

MAX_CHECKED = 100
_MISTAKEN = {"status": "state", "state": "status", "qty": "quantity"}


def meant(name: str, real: Iterable[str]) -> str | None:
    """Return the real name that this one is a slip for, if there is one."""
    plain = _plain(name)
    spellings = {plain, plain.removesuffix("id"), _MISTAKEN.get(plain, plain)}
    distances = {
        each: min(OSA.distance(spelling, _plain(each), score_cutoff=2) for spelling in spellings)
        for each in real
    }
    near = [each for each, distance in distances.items() if distance <= (2 if len(each) > 8 else 1)]
    return min(near, key=distances.__getitem__, default=None)


def slips(
    sent: Iterable[str], real: Collection[str], also_known: Collection[str] = ()
) -> dict[str, list[str]]:
    """Return a message for each name that was sent in place of a real one."""
    unknown = (name for name in sent if name not in real and name not in also_known)
    return {
        name: [f"There is no such name. Did you mean {right}?"]
        for name in islice(unknown, MAX_CHECKED)
        if (right := meant(name, real))
    }


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:100]).casefold())
