"""Prints the results of fault runs as they come, as the table of docs/guarantees.md."""

import statistics

from loadtests.faults.run import Result

COUNTS = ("accepted", "lost", "oversold", "stranded", "paid_in_time", "of_those_expired", "entries")


class Table:
    def __init__(self) -> None:
        self._has_failed = False
        titles = [count.replace("_", " ").capitalize() for count in COUNTS]
        _print_row("Fault", "Seen to hit traffic", *titles, "Recovery, s", "Refused by the edge")
        print("|---|---|" + "--:|" * (len(COUNTS) + 2), flush=True)

    def note(self, run: str, result: Result) -> None:
        for violation in result.violations:
            print(f"{run}: {violation}", flush=True)
            self._has_failed = True

    def add_row(self, name: str, results: list[Result]) -> None:
        verdicts = [verdict for result in results for verdict in result.verdicts]
        sums = [f"{sum(getattr(verdict, count) for verdict in verdicts):,}" for count in COUNTS]
        times = [result.recovery_s for result in results]
        recovery = f"{statistics.median(times):.1f} ({max(times):.1f})"
        by_edge = f"{sum(result.refused_by_edge for result in results):,}"
        proofs = "; ".join(dict.fromkeys(result.proof for result in results))
        _print_row(f"`{name}`", proofs, *sums, recovery, by_edge)

    def finish(self) -> int:
        """Returns the exit code."""
        print("\nA promise was broken." if self._has_failed else "\nEvery promise held.")
        return self._has_failed


def _print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
