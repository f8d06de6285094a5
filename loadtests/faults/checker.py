"""Judges a history against the order rows. It shares no code with the product."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from loadtests.faults.crowd import Attempt

TRUE_REFUSALS = ("sold_out", "limit_reached", "rate_limited")


class Row(NamedTuple):
    id: str
    buyer: str
    key: str
    quantity: int
    status: str


@dataclass
class Verdict:
    accepted: int
    stored: int
    lost: int
    oversold: int
    stranded: int
    violations: list[str]


def check(
    history: list[Attempt],
    rows: list[Row],
    *,
    stock: int,
    on_sale: int,
    scarce_at: float,
    may_lose: bool,
    state_of: Callable[[Attempt], str],
) -> Verdict:
    """The limit per buyer is 1. Until `scarce_at` there was plenty of stock."""
    wins = {seen.detail: seen for seen in history if seen.outcome == "won"}
    ids_by_key, keys_by_id = defaultdict(set), defaultdict(set)
    for seen in history:
        if seen.outcome == "won":
            ids_by_key[seen.buyer, seen.key].add(seen.detail)
            keys_by_id[seen.detail].add((seen.buyer, seen.key))
    orders = [row for row in rows if row.status != "failed"]
    kept = {row.id for row in orders if keys_by_id.get(row.id) == {(row.buyer, row.key)}}
    lost = [seen for order_id, seen in wins.items() if order_id not in kept]
    held: Counter[str] = Counter()
    for row in orders:
        held[row.buyer] += row.quantity if row.status in ("pending_payment", "paid") else 0
    oversold = max(0, held.total() - stock) + sum(max(0, units - 1) for units in held.values())
    stranded = max(0, stock - held.total() - on_sale)
    unsure = {(seen.buyer, seen.key) for seen in history if seen.outcome == "unknown"}
    asked = unsure | set(ids_by_key)
    counts = {
        "units oversold": oversold,
        "units stranded": stranded,
        "accepted purchases lost": 0 if may_lose else len(lost),
        "keys with two order IDs": 0
        if may_lose
        else sum(len(ids) > 1 for ids in ids_by_key.values()),
        "lost purchases still promised": sum(
            state_of(seen) in ("queued", "ordered") for seen in lost
        ),
        "order IDs given twice": sum(len(keys) > 1 for keys in keys_by_id.values()),
        "keys that bought twice": len(orders) - len({(row.buyer, row.key) for row in orders}),
        "orders for refused buyers": sum((row.buyer, row.key) not in asked for row in orders),
        "false refusals": sum(
            seen.detail not in TRUE_REFUSALS or (seen.detail == "sold_out" and seen.at < scarce_at)
            for seen in history
            if seen.outcome == "refused"
        ),
    }
    violations = [f"{count} {what}" for what, count in counts.items() if count]
    return Verdict(len(wins), len(wins) - len(lost), len(lost), oversold, stranded, violations)
