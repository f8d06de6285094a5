"""Runs the Locust crowd in a process of its own, for the demo and for a rehearsal."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table

from seckill.devstack.errors import StackError

ARRIVALS_PER_S = 2000
LOCUST_START_S = 3
RUN_LIMIT_S = 300


def send_crowd(
    url: str, env: Mapping[str, str], folder: Path, console: Console, options: list[str], title: str
) -> dict[str, Any]:
    """Returns the summary that locustfile.py has written."""
    summary_file, log_file = folder / "summary.json", folder / "locust.log"
    summary_file.unlink(missing_ok=True)
    command = [
        *(sys.executable, "-Pm", "locust", "-f", str(Path(__file__).with_name("locustfile.py"))),
        *("--headless", "--only-summary", "--host", url, "--summary-file", str(summary_file)),
        *("-r", str(ARRIVALS_PER_S), "-t", str(RUN_LIMIT_S), *options),
    ]
    columns = (title, BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
    summary: dict[str, Any] = {}
    with log_file.open("w") as log, Progress(*columns, console=console) as progress:
        bar = progress.add_task("", total=int(options[options.index("-u") + 1]))
        locust = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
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


def table(title: str, first: str, *numbers: str) -> Table:
    columns = (Column(name, justify="right") for name in numbers)
    return Table(
        first, *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, min_width=40
    )


def answers_table(summary: dict[str, Any], to: str) -> Table:
    outcomes = table(f"Answers to {to}", "Code", "Count")
    for outcome, count in sorted(summary["outcomes"].items()):
        outcomes.add_row(outcome, f"{count:,}")
    return outcomes


def broken_by_the_crowds_count(summary: dict[str, Any], *, are_all_stored: bool) -> list[str]:
    checks = {
        "the crowd won nothing": not summary["order_ids"],
        "the accepted purchases and the stored orders differ": not are_all_stored,
        "one key bought twice": len(summary["order_ids"]) != summary["keys_won"],
    }
    return [what for what, is_so in checks.items() if is_so]


def show_audit(console: Console, audit: dict[str, Any], broken: list[str]) -> None:
    figures = "{sold} of {stock} units sold, {left} on sale".format(**audit)
    if broken:
        console.print(f"Audit FAILED: {'; '.join(broken)}\n", style="bold red", markup=False)
    else:
        console.print(f"Audit holds: {figures}, every win stored once.\n", style="bold green")
