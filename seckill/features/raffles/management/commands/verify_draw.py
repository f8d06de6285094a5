"""Repeats a raffle's or a waiting room's draw from what is published, so anyone can check it."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

from django.core.management import BaseCommand, CommandError, CommandParser

from inventory.common.client import NoAnswer
from inventory.live.public_sale import draw_number, seed_hash
from seckill.features.raffles import beacon, formula

TIMEOUT_S = 30


class WrongDraw(Exception):
    pass


class Command(BaseCommand):
    help = "Check a raffle's draw by its address, or a waiting room's by its seed."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--url", help="of a raffle's draw, as in https://HOST/api/v1/sales/7/draw"
        )
        parser.add_argument(
            "--beacon-url", help="a relay of drand's that you trust, to compare with"
        )
        parser.add_argument("--seed-hash", help="as published before the start")
        parser.add_argument("--seed", help="of a waiting room, as published after the start")
        parser.add_argument("buyers", nargs="*", help="in a waiting room: each token's `sub`")

    def handle(self, *args: str, url: str | None, seed: str | None, **options: Any) -> None:
        noted_hash = (options["seed_hash"] or "").strip().lower()
        if url:
            try:
                self._check_raffle(url.strip(), noted_hash, options["beacon_url"])
            except (WrongDraw, NoAnswer, OSError) as error:
                raise CommandError(f"The draw is not confirmed. {error}") from error
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise CommandError(f"That is not the address of a draw: {error!r}") from error
        elif seed and noted_hash:
            self._check_room(seed.strip().lower(), noted_hash, options["buyers"])
        else:
            raise CommandError("Give --url, or both --seed-hash and --seed.")

    def _check_room(self, seed: str, noted_hash: str, buyers: list[str]) -> None:
        if seed_hash(seed) != noted_hash:
            raise CommandError("The seed does not match the hash.")
        self.stdout.write("The seed matches the hash.")
        for number, buyer in sorted((draw_number(seed, buyer), buyer) for buyer in buyers):
            self.stdout.write(f"{number:>16} {buyer}")

    def _check_raffle(self, url: str, noted_hash: str, relay: str | None) -> None:
        draw = _get(url)
        if draw["state"] != "drawn":
            raise WrongDraw(f"It waits for the beacon. Its list has the hash {draw['list_hash']}.")
        if noted_hash not in ("", draw["seed_hash"]):
            raise WrongDraw("The seed's hash is not the one that you noted.")
        if seed_hash(draw["seed"]) != draw["seed_hash"]:
            raise WrongDraw("The seed does not match its hash.")
        entries = winners = up_to_last_winner = 0
        for line in _lines_as_drawn(draw):
            if [place for _, place, _ in line] != list(range(1, len(line) + 1)):
                raise WrongDraw("The entries' places are not those that their numbers give.")
            won = [place for _, place, has_won in line if has_won]
            entries += len(line)
            winners += len(won)
            up_to_last_winner += max(won, default=0)
        remarks = list(_remarks_on(draw["beacon"], relay))
        self.stdout.write(
            f"The seed, the list and the places of all {entries:,} entries are right.\n"
            f"Entries that have won: {winners:,}. "
            f"Entries ahead of a winner that have not: {up_to_last_winner - winners:,}."
        )
        self.stdout.write("\n".join(remarks))


def _lines_as_drawn(draw: dict[str, Any]) -> Iterator[list[tuple[bytes, int, bool]]]:
    """Gives each variant's entries by their numbers, with their places and whether they won."""
    prefix = formula.number_prefix(draw["seed"], draw["list_hash"], _checked_randomness(draw))
    digest, lines = hashlib.sha256(), defaultdict(list)
    for entry in _entries(draw):
        digest.update(formula.list_line(entry["id"], entry["quantity"], entry["sku"]))
        number = hashlib.sha256(f"{prefix}{entry['id']}".encode()).digest()
        lines[entry["sku"]].append((number, entry["place"], entry["won"]))
    if digest.hexdigest() != draw["list_hash"]:
        raise WrongDraw("The list does not match its hash.")
    return map(sorted, lines.values())


def _checked_randomness(draw: dict[str, Any]) -> str:
    if not (used := draw["beacon"]):
        return ""
    if formula.randomness_of(used["signature"]) != used["randomness"]:
        raise WrongDraw("The beacon's randomness is not that of its signature.")
    if formula.time_of(used["round"]) <= datetime.fromisoformat(draw["published_at"]):
        raise WrongDraw("The beacon's round was known before the list was published.")
    return used["randomness"]


def _remarks_on(used: dict[str, Any] | None, relay: str | None) -> Iterator[str]:
    if not used:
        yield "There was no beacon, so the operator could have chosen the winners."
        return
    if not relay:
        yield f"Compare the signature with {beacon.url_of('https://api.drand.sh', used['round'])}"
    elif beacon.fetch_signature(relay, used["round"]) == used["signature"]:
        yield f"The relay confirms round {used['round']}."
    else:
        raise WrongDraw("The relay has another signature for that round.")
    if used["round"] != used["planned_round"]:
        yield f"The list was late, so this is not the planned round, {used['planned_round']}."


def _entries(page: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from page["entries"]
    while page["next"]:
        page = _get(page["next"])
        yield from page["entries"]


def _get(url: str, tries: int = 5) -> Any:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("It must start with https:// or http://.")
    try:
        with urlopen(url, timeout=TIMEOUT_S) as response:
            return json.load(response)
    except HTTPError as error:
        if error.code not in (429, 503) or tries == 1:
            raise
    time.sleep(1)
    return _get(url, tries - 1)
