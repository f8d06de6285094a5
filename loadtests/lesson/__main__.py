import argparse
import sys

from rich import box
from rich.console import Console
from rich.table import Column, Table

from loadtests.lesson.crowd import AT_ONCE, BUYERS, STOCK
from loadtests.lesson.plan import STEPS, Measured, run_steps
from seckill.devstack.errors import StackError
from seckill.devstack.signals import stop_on_signals

TITLES = ("Sold", "Oversold", "Stranded", "Bought\ntwice", "Misled", "Answers\na second")


def show(console: Console, number: int, results: list[Measured]) -> None:
    step = STEPS[number]
    console.print(f"\nStep {number}. {step.title}", style="bold")
    console.print(f"Read loadtests/lesson/steps/{step.file}.py", soft_wrap=True)
    columns = (Column(title, justify="right", no_wrap=True) for title in TITLES)
    table = Table("Run", *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for result in results:
        table.add_row(result.name, *(f"{figure:,.0f}" for figure in result.figures))
    console.print(table)
    for result in results:
        if result.remark:
            console.print(f"{result.name.capitalize()}: {result.remark}")
    console.print(f"In Seckill: {step.solved_in}\nIts test:   {step.test}", soft_wrap=True)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/lesson", description="See docs/textbook.md.")
    parser.add_argument("step", nargs="?", type=int, choices=STEPS, help="default: all of them")
    step = parser.parse_args().step
    console = Console(highlight=False)
    console.print(
        f"In each run, {BUYERS:,} buyers want {STOCK} units, and {AT_ONCE} ask at a time."
    )
    console.print("Starting PostgreSQL, Redis, two web processes and a Celery worker.")
    for number, results in run_steps([step] if step else list(STEPS)):
        show(console, number, results)


try:
    with stop_on_signals():
        main()
except StackError as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    sys.exit(130)
