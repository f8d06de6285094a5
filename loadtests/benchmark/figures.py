"""Collects each round's figures, and reports their medians and spread."""

import statistics
import sys
from collections import defaultdict


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


class Figures:
    def __init__(self) -> None:
        self._values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, measure: str, contestant: str, value: float) -> None:
        print(f"  {measure}, {contestant}: {number(value)}", file=sys.stderr, flush=True)
        self._values[measure][contestant].append(value)

    def medians(self, measure: str) -> dict[str, float]:
        return {name: statistics.median(values) for name, values in self._values[measure].items()}

    def table(self) -> str:
        lines = ["| Measure | Of | Median | Range | To the first |", "|---|---|--:|--:|--:|"]
        for measure, contestants in self._values.items():
            medians = self.medians(measure)
            first = next(iter(medians.values()))
            for index, (name, values) in enumerate(contestants.items()):
                spread = f"{number(min(values))}–{number(max(values))}"
                ratio = f"{number(medians[name] / first)} x" if index and first else ""
                cells = ("" if index else measure, name, number(medians[name]), spread, ratio)
                lines.append("| " + " | ".join(cells) + " |")
        return "\n".join(lines)
