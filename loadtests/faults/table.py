"""Runs faults, and prints their results as they come, as a table.

Standard output gets only the table and the verdict. What went wrong goes to standard error.
"""

import statistics
import sys
import traceback
from collections.abc import Callable, Iterator

from loadtests.faults.run import Result

COUNTS = ("accepted", "lost", "oversold", "stranded", "paid_in_time", "of_those_expired", "entries")
# This takes a row's name, and yields the name and the result of each of its runs.
Runs = Callable[[str], Iterator[tuple[str, Result]]]


def print_table(names: list[str], runs: Runs, *, edge: bool) -> int:
    """Returns the exit code."""
    titles = [count.replace("_", " ").capitalize() for count in COUNTS] + ["Recovery, s"]
    titles += ["Refused by nginx"] if edge else []
    _print_row("Fault", "Seen to hit traffic", *titles)
    print("|---|---|" + "--:|" * len(titles), flush=True)
    failed = []
    for name in names:
        if results := _run_row(name, runs):
            _print_row(f"`{name}`", *_cells(results, edge))
        else:
            _print_row(f"`{name}`", "It did not finish.", *[""] * len(titles))
        if not results or any(result.violations for result in results):
            failed.append(name)
    print(f"\nThese faults failed: {', '.join(failed)}." if failed else "\nEvery promise held.")
    return 1 if failed else 0


def _run_row(name: str, runs: Runs) -> list[Result]:
    """Returns nothing if one of the runs did not finish."""
    results = []
    try:
        for run, result in runs(name):
            results.append(result)
            for violation in result.violations:
                print(f"{name}, {run}: {violation}", file=sys.stderr)
    except Exception:
        print(f"{name} did not finish:\n{traceback.format_exc()}", file=sys.stderr)
        return []
    return results


def _cells(results: list[Result], edge: bool) -> list[str]:
    verdicts = [verdict for result in results for verdict in result.verdicts]
    sums = [f"{sum(getattr(verdict, count) for verdict in verdicts):,}" for count in COUNTS]
    times = [result.recovery_s for result in results]
    recovery = f"{statistics.median(times):.1f} ({max(times):.1f})"
    by_edge = [f"{sum(result.refused_by_edge for result in results):,}"] if edge else []
    proofs = "; ".join(dict.fromkeys(result.proof for result in results))
    return [proofs, *sums, recovery, *by_edge]


def _print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
