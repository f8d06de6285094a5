"""A drop in several sizes on a throwaway stack, a Locust crowd, and what came of it."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from rich.console import Console

from loadtests.locust_runs import (
    ARRIVALS_PER_S,
    LOCUST_START_S,
    RUN_LIMIT_S,
    answers_table,
    broken_by_the_crowds_count,
    send_crowd,
    show_audit,
    table,
)
from loadtests.shop import Shop, audit
from seckill.devstack.stack import Stack

PAYMENT_WINDOW_S = 8
ENTERING_S = 15  # The slowest people take 8 s to react.
SIZES = ("EU-39", "EU-40", "EU-41", "EU-42", "EU-43", "EU-44")


@dataclass
class Run:
    entry: str
    variants: list[dict[str, Any]]
    summary: dict[str, Any]
    orders: list[dict[str, Any]]
    audit: dict[str, Any]

    @property
    def broken(self) -> list[str]:
        are_same = sorted(self.summary["order_ids"]) == sorted(each["id"] for each in self.orders)
        return self.audit["broken"] + broken_by_the_crowds_count(
            self.summary, are_all_stored=are_same
        )


def run_sale(
    stack: Stack, console: Console, *, entry: str, buyers: int, stock: int, html: Path | None
) -> Run:
    sizes = SIZES[:stock]
    by_size = {sku: len(range(first, stock, len(sizes))) for first, sku in enumerate(sizes)}
    starts_in_s = LOCUST_START_S + buyers / ARRIVALS_PER_S * (2 if entry == "queue" else 1)
    terms: dict[str, Any] = {"entry": entry, "payment_window_seconds": PAYMENT_WINDOW_S}
    if entry == "raffle":
        draw_at = datetime.now(UTC) + timedelta(seconds=starts_in_s + ENTERING_S)
        terms |= {"draw_at": draw_at.isoformat(), "offer_window_seconds": PAYMENT_WINDOW_S}
    with Shop(stack.url, stack.settings) as shop:
        sale_id = shop.create_sale(by_size, starts_in_s=starts_in_s, **terms)
        options = [
            "--sale",
            str(sale_id),
            "-u",
            str(buyers),
            *(["--html", str(html)] if html else []),
        ]
        title = f"{buyers:,} buyers, {stock:,} pairs, {entry}"
        summary = send_crowd(stack.url, stack.settings, stack.home.path, console, options, title)
        deadline = time.monotonic() + RUN_LIMIT_S
        while (report := audit(stack, sale_id))["queued"] and time.monotonic() < deadline:
            time.sleep(0.2)
        variants = shop.operate("GET", f"sales/{sale_id}").json()["variants"]
        return Run(entry, variants, summary, shop.orders(sale_id), report)


def show(console: Console, run: Run) -> None:
    outcomes = answers_table(run.summary, "entries" if run.entry == "raffle" else "purchases")
    latency = table("Latency in ms, as Locust saw it", "Request", "Count", "p50", "p95", "p99")
    for name, figures in run.summary["latency_ms"].items():
        latency.add_row(name, *(f"{figure:,.0f}" for figure in figures))
    orders = table("Orders stored in PostgreSQL", "Status", "Count")
    for status, count in Counter(order["status"] for order in run.orders).most_common():
        orders.add_row(status, f"{count:,}")
    sizes = table("Sizes", "SKU", "Wanted by", "Stock", "Sold")
    for size in run.variants:
        figures = (run.summary["demand"].get(size["sku"], 0), size["stock"], size["sold"])
        sizes.add_row(size["sku"], *(f"{figure:,}" for figure in figures))
    console.print("", outcomes, latency, sizes, orders)
    show_audit(console, run.audit, run.broken)


def show_fairness(console: Console, runs: list[Run]) -> None:
    shares = table("Fast scripts against slow people", "Entry", "Scripts in crowd", "Among winners")
    for run in runs:
        counts = (Counter(run.summary["buyers"]), Counter(run.summary["wins"]))
        shares.add_row(
            run.entry, *(f"{part['script'] / max(1, part.total()):.0%}" for part in counts)
        )
    console.print(shares)
