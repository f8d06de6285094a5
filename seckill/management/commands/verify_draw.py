"""Repeats a waiting room's draw from its published seed, so that anyone can check its fairness."""

from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from inventory.live.public_sale import seed_hash
from inventory.live.waiting_room import draw_number


class Command(BaseCommand):
    help = "Check a waiting room's seed against its hash, and list buyers in the order of the draw."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--seed-hash", required=True, help="as published before the start")
        parser.add_argument("--seed", required=True, help="as published after it")
        parser.add_argument("buyers", nargs="*", help="the `sub` of each buyer's token")

    def handle(self, *args: str, seed: str, buyers: list[str], **options: Any) -> None:
        seed = seed.strip().lower()
        if seed_hash(seed) != options["seed_hash"].strip().lower():
            raise CommandError("The seed does not match the hash.")
        self.stdout.write("The seed matches the hash.")
        for number, buyer in sorted((draw_number(seed, buyer), buyer) for buyer in buyers):
            self.stdout.write(f"{number:>16} {buyer}")
