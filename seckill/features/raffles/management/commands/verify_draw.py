"""Repeats a raffle's or a waiting room's draw from what is published, so anyone can check it."""

import time
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import msgspec
from django.core.management import BaseCommand, CommandError, CommandParser

from inventory.common.client import NoAnswer
from inventory.live.public_sale import draw_number, seed_hash
from seckill.features.raffles import beacon, checking, formula
from seckill.features.raffles.checking import ListedEntry, Noted, PublishedDraw, WrongDraw

TIMEOUT_S = 30


class Command(BaseCommand):
    help = "Check a raffle's draw by its address, or a waiting room's by its seed."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--url", help="of a raffle's draw, as in https://HOST/api/v1/sales/7/draw"
        )
        parser.add_argument("--seed-hash", help="as published before the start")
        parser.add_argument("--list-hash", help="of a raffle, as published before its round")
        parser.add_argument("--round", type=int, help="of the beacon, as published with the list")
        parser.add_argument("--beacon-url", help="a relay of drand's that must have the round too")
        parser.add_argument("--seed", help="of a waiting room, as published after the start")
        parser.add_argument("buyers", nargs="*", help="in a waiting room: each token's `sub`")

    def handle(self, *args: str, url: str | None, seed: str | None, **options: Any) -> None:
        noted = Noted(_hex(options["seed_hash"]), _hex(options["list_hash"]), options["round"])
        if url:
            try:
                self._check_raffle(url.strip(), noted, options["beacon_url"])
            except (WrongDraw, NoAnswer, OSError, HTTPException) as error:
                raise CommandError(f"The draw is not confirmed. {error}") from error
            except (OverflowError, ValueError) as error:
                raise CommandError(f"That address has no valid draw. {error}") from error
        elif noted.list_hash is not None or noted.round is not None:
            raise CommandError("--list-hash and --round are for a raffle, so give --url too.")
        elif seed and noted.seed_hash:
            self._check_room(seed.strip().lower(), noted.seed_hash, options["buyers"])
        else:
            raise CommandError("Give --url, or both --seed-hash and --seed.")

    def _check_room(self, seed: str, noted_hash: str, buyers: list[str]) -> None:
        if seed_hash(seed) != noted_hash:
            raise CommandError("The seed does not match the hash.")
        self.stdout.write("The seed matches the hash.")
        for number, buyer in sorted((draw_number(seed, buyer), buyer) for buyer in buyers):
            self.stdout.write(f"{number:>16} {buyer}")

    def _check_raffle(self, url: str, noted: Noted, relay: str | None) -> None:
        draw = _get(url)
        checking.check_promises(draw, noted)
        if draw.beacon and draw.state == "awaiting_beacon":
            raise WrongDraw(
                f"It waits for the beacon's round of {_time_of(draw.beacon.round)}. Note these "
                f"before that time: --list-hash {draw.list_hash} --round {draw.beacon.round}"
            )
        tally = checking.check_result(draw, _entries(url, draw))
        remarks = list(_remarks_on(draw, noted, relay))
        self.stdout.write(
            f"The seed, the list and the places of all {draw.count:,} entries are right.\n"
            f"The list has the hash {draw.list_hash}.\n"
            f"Entries that have won: {tally.winners:,}. "
            f"Entries ahead of a winner that have not: {tally.passed_over:,}."
        )
        self.stdout.write("\n".join(remarks))


def _hex(typed: str | None) -> str | None:
    return typed and typed.strip().lower()


def _time_of(beacon_round: int) -> str:
    return f"{formula.time_of(beacon_round):%Y-%m-%d %H:%M:%S} UTC"


def _remarks_on(draw: PublishedDraw, noted: Noted, relay: str | None) -> Iterator[str]:
    if not (used := draw.beacon):
        yield "There was no beacon, so the operator could have chosen the winners."
        return
    yield f"Round {used.round}, of {_time_of(used.round)}, has quicknet's signature."
    if relay:
        beacon.fetch_signature(relay, used.round)
        yield f"The relay confirms round {used.round}."
    if used.round != used.planned_round:
        yield f"The list was late, so this is not the planned round, {used.planned_round}."
    if noted.list_hash is None:
        yield "Without --list-hash, only the operator says that the list came before its round."
    if noted.round is None:
        yield (
            "Without --round, only the operator says that the list closed at "
            f"{draw.draw_at.isoformat()} and was published at {draw.published_at.isoformat()}. "
            "Those times choose the round."
        )


def _entries(url: str, page: PublishedDraw) -> Iterator[ListedEntry]:
    """Only the query of `next` is used, so a draw cannot send its checker to another address."""
    yield from page.entries
    while page.next:
        if not page.entries:
            raise WrongDraw("A page of the list is empty, and is not its last.")
        page = _get(urlsplit(url)._replace(query=urlsplit(page.next).query).geturl())
        yield from page.entries


def _get(url: str, tries: int = 5) -> PublishedDraw:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("It must start with https:// or http://.")
    try:
        with urlopen(url, timeout=TIMEOUT_S) as response:
            return msgspec.json.decode(response.read(), type=PublishedDraw)
    except HTTPError as error:
        if error.code not in (429, 503) or tries == 1:
            raise
    time.sleep(1)
    return _get(url, tries - 1)
