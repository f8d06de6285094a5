"""Collects each round's figures, and reports their medians and spread."""

import statistics
import sys
from collections import defaultdict


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def _spread(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(map(number, values))
    return f"{number(statistics.median(values))} ({number(min(values))}–{number(max(values))})"


class Figures:
    def __init__(self) -> None:
        self._values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._ratios: dict[tuple[str, str], list[float]] = defaultdict(list)

    def add(self, measure: str, of: str, value: float, *, beside: float | None = None) -> None:
        """`beside` is what it is compared with, as measured in the same round."""
        ratio = f", {number(value / beside)} x" if beside else ""
        print(f"  {measure}, {of}: {number(value)}{ratio}", file=sys.stderr, flush=True)
        self._values[measure][of].append(value)
        if beside:
            self._ratios[measure, of].append(value / beside)

    def medians(self, measure: str) -> dict[str, float]:
        return {name: statistics.median(values) for name, values in self._values[measure].items()}

    def table(self) -> str:
        lines = ["| Measure | Of | Median (range) | Ratio |", "|---|---|--:|--:|"]
        for measure, contestants in self._values.items():
            for index, (name, values) in enumerate(contestants.items()):
                ratios = _spread(self._ratios[measure, name])
                cells = ("" if index else measure, name, _spread(values), ratios)
                lines.append("| " + " | ".join(cells) + " |")
        return "\n".join(lines)
