"""These are the checks that a published draw must pass. draw.js has them for a browser.

The operator may have written any field after the round was known. So each must have its exact form,
which gives a list's hash only one reading, and whatever can be computed is computed.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from inventory.live.public_sale import seed_hash
from seckill.features.raffles import beacon, formula

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Positive = Annotated[int, Meta(ge=1)]
Time = Annotated[datetime, Meta(tz=True)]


class WrongDraw(Exception):
    pass


class ListedEntry(Struct):
    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")]
    sku: Annotated[str, Meta(pattern=r"\A[^\n]*\Z")]
    quantity: Positive
    place: int | None
    won: bool


class UsedRound(Struct):
    chain: str
    planned_round: Positive
    round: Positive
    signature: str | None
    randomness: Digest | None


class PublishedDraw(Struct):
    state: Literal["awaiting_beacon", "drawn"]
    draw_at: Time
    published_at: Time
    seed_hash: Digest
    seed: Digest | None
    list_hash: Digest
    beacon: UsedRound | None
    count: Annotated[int, Meta(ge=0)]
    entries: list[ListedEntry]
    next: str | None


class Noted(NamedTuple):
    """Someone noted these before the draw. Only they show that nothing was changed afterwards."""

    seed_hash: str | None
    list_hash: str | None
    round: int | None


class Tally(NamedTuple):
    winners: int
    passed_over: int  # These entries are ahead of a winner, and have not won.


def check_promises(draw: PublishedDraw, noted: Noted) -> None:
    """Check all that is fixed when the list is published, which is before its round."""
    if noted.seed_hash not in (None, draw.seed_hash):
        raise WrongDraw("The seed's hash is not the one that you noted.")
    if noted.list_hash not in (None, draw.list_hash):
        raise WrongDraw("The list's hash is not the one that you noted.")
    if noted.round not in (None, draw.beacon and draw.beacon.round):
        raise WrongDraw("The beacon's round is not the one that you noted.")
    if not draw.beacon:
        return
    if draw.beacon.chain != formula.QUICKNET:
        raise WrongDraw("The beacon's chain is not drand's quicknet.")
    if draw.beacon.planned_round != (planned := formula.round_after(draw.draw_at)):
        raise WrongDraw(f"The planned round must be {planned}, which follows from draw_at.")
    if draw.beacon.round != (due := formula.round_for(draw.draw_at, draw.published_at)):
        raise WrongDraw(f"The round must be {due}, which follows from draw_at and published_at.")


def check_result(draw: PublishedDraw, entries: Iterable[ListedEntry]) -> Tally:
    """Repeat a finished draw with the entries of all its pages."""
    if not draw.seed or seed_hash(draw.seed) != draw.seed_hash:
        raise WrongDraw("The seed does not match its hash.")
    prefix = formula.number_prefix(draw.seed, draw.list_hash, _checked_randomness(draw.beacon))
    winners = up_to_last_winner = 0
    for line in _checked_lines(draw, entries):
        line.sort(key=lambda entry: hashlib.sha256(f"{prefix}{entry.id}".encode()).digest())
        if [entry.place for entry in line] != list(range(1, len(line) + 1)):
            raise WrongDraw("The entries' places are not those that their numbers give.")
        won = [place for place, entry in enumerate(line, 1) if entry.won]
        winners += len(won)
        up_to_last_winner += max(won, default=0)
    return Tally(winners, up_to_last_winner - winners)


def _checked_randomness(used: UsedRound | None) -> str:
    if not used:
        return ""
    if not (used.signature and beacon.is_signature_of(used.round, used.signature)):
        raise WrongDraw(f"The signature is not quicknet's for round {used.round}.")
    if (randomness := formula.randomness_of(used.signature)) != used.randomness:
        raise WrongDraw("The beacon's randomness is not that of its signature.")
    return randomness


def _checked_lines(draw: PublishedDraw, entries: Iterable[ListedEntry]) -> list[list[ListedEntry]]:
    """Return the entries of each variant."""
    digest, lines = hashlib.sha256(), defaultdict(list)
    ids: set[str] = set()
    for entry in entries:
        if entry.id in ids:
            raise WrongDraw(f"The list has the entry {entry.id} twice.")
        if len(ids) == draw.count:
            raise WrongDraw("The list has more entries than its count.")
        ids.add(entry.id)
        digest.update(formula.list_line(entry.id, entry.quantity, entry.sku))
        lines[entry.sku].append(entry)
    if digest.hexdigest() != draw.list_hash:
        raise WrongDraw("The list does not match its hash.")
    if len(ids) < draw.count:
        raise WrongDraw("The list has fewer entries than its count.")
    return list(lines.values())
