"""A drop in several sizes on a throwaway stack, a Locust crowd, and what came of it."""

import json
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table

from loadtests.shop import Shop, audit
from seckill.devstack.errors import StackError
from seckill.devstack.stack import Stack

ARRIVALS_PER_S = 2000
LOCUST_START_S = 3
PAYMENT_WINDOW_S = 8
ENTERING_S = 15  # The slowest people take 8 s to react.
RUN_LIMIT_S = 300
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
        promised, stored = self.summary["order_ids"], [order["id"] for order in self.orders]
        checks = {
            "the crowd won nothing": not promised,
            "the accepted purchases and the stored orders differ": sorted(promised)
            != sorted(stored),
            "one key bought twice": len(promised) != self.summary["keys_won"],
        }
        return self.audit["broken"] + [what for what, is_so in checks.items() if is_so]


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
        summary = _send_crowd(
            stack, console, options, f"{buyers:,} buyers, {stock:,} pairs, {entry}"
        )
        deadline = time.monotonic() + RUN_LIMIT_S
        while (report := audit(stack, sale_id))["queued"] and time.monotonic() < deadline:
            time.sleep(0.2)
        variants = shop.operate("GET", f"sales/{sale_id}").json()["variants"]
        return Run(entry, variants, summary, shop.orders(sale_id), report)


def _send_crowd(stack: Stack, console: Console, options: list[str], title: str) -> dict[str, Any]:
    summary_file, log_file = stack.home.path / "summary.json", stack.home.path / "locust.log"
    summary_file.unlink(missing_ok=True)
    command = [
        *(sys.executable, "-Pm", "locust", "-f", str(Path(__file__).with_name("locustfile.py"))),
        *("--headless", "--only-summary", "--host", stack.url, "--summary-file", str(summary_file)),
        *("-r", str(ARRIVALS_PER_S), "-t", str(RUN_LIMIT_S), *options),
    ]
    columns = (title, BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
    summary: dict[str, Any] = {}
    with log_file.open("w") as log, Progress(*columns, console=console) as progress:
        bar = progress.add_task("", total=int(options[options.index("-u") + 1]))
        locust = subprocess.Popen(
            command, env=stack.settings, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            while locust.returncode is None:
                time.sleep(0.25)
                locust.poll()
                if summary_file.exists():
                    summary = json.loads(summary_file.read_text())
                    won = f"{summary['keys_won']} won"
                    progress.update(bar, completed=summary["done"], description=won)
        finally:
            locust.kill()
            locust.wait()
    if not summary:
        raise StackError(f"Locust did not run: {log_file.read_text()[-500:]}")
    return summary


def _table(title: str, first: str, *numbers: str) -> Table:
    columns = (Column(name, justify="right") for name in numbers)
    return Table(
        first, *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, min_width=40
    )


def show(console: Console, run: Run) -> None:
    outcomes = _table(
        f"Answers to {'entries' if run.entry == 'raffle' else 'purchases'}", "Code", "Count"
    )
    for outcome, count in sorted(run.summary["outcomes"].items()):
        outcomes.add_row(outcome, f"{count:,}")
    latency = _table("Latency in ms, as Locust saw it", "Request", "Count", "p50", "p95", "p99")
    for name, figures in run.summary["latency_ms"].items():
        latency.add_row(name, *(f"{figure:,.0f}" for figure in figures))
    orders = _table("Orders stored in PostgreSQL", "Status", "Count")
    for status, count in Counter(order["status"] for order in run.orders).most_common():
        orders.add_row(status, f"{count:,}")
    sizes = _table("Sizes", "SKU", "Wanted by", "Stock", "Sold")
    for size in run.variants:
        figures = (run.summary["demand"].get(size["sku"], 0), size["stock"], size["sold"])
        sizes.add_row(size["sku"], *(f"{figure:,}" for figure in figures))
    console.print("", outcomes, latency, sizes, orders)
    figures = "{sold} of {stock} units sold, {left} on sale".format(**run.audit)
    if run.broken:
        console.print(f"Audit FAILED: {'; '.join(run.broken)}\n", style="bold red", markup=False)
    else:
        console.print(f"Audit holds: {figures}, every win stored once.\n", style="bold green")


def show_fairness(console: Console, runs: list[Run]) -> None:
    table = _table("Fast scripts against slow people", "Entry", "Scripts in crowd", "Among winners")
    for run in runs:
        counts = (Counter(run.summary["buyers"]), Counter(run.summary["wins"]))
        table.add_row(
            run.entry, *(f"{part['script'] / max(1, part.total()):.0%}" for part in counts)
        )
    console.print(table)
