import argparse
import statistics
import sys

from loadtests.faults.catalogue import FAULTS
from loadtests.faults.run import Result, run_fault
from seckill.devstack.signals import stop_on_signals

COUNTS = ("accepted", "stored", "lost", "oversold", "stranded")


def table_row(name: str, results: list[Result]) -> str:
    sums = [f"{sum(getattr(result.verdict, count) for result in results):,}" for count in COUNTS]
    times = [result.recovery_s for result in results]
    recovery = f"{statistics.median(times):.1f} ({max(times):.1f})"
    return "| " + " | ".join([f"`{name}`", results[0].proof, *sums, recovery]) + " |"


def main() -> int:
    parser = argparse.ArgumentParser("scripts/faults", description="Break live sales on loopback.")
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"default: {', '.join(FAULTS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    options = parser.parse_args()
    if unknown := set(options.faults) - set(FAULTS):
        parser.error(f"no such fault: {', '.join(unknown)}")
    print(
        "| Fault | Seen to hit traffic | " + " | ".join(map(str.title, COUNTS)) + " | Recovery, s |"
    )
    print("|---|---|" + "--:|" * 6, flush=True)
    violations = []
    for name in options.faults or FAULTS:
        results = list(run_fault(FAULTS[name], options.seeds))
        print(table_row(name, results), flush=True)
        for seed, result in zip(options.seeds, results, strict=True):
            violations += [f"{name}, seed {seed}: {what}" for what in result.verdict.violations]
    print("", *violations or ["Every promise held."], sep="\n")
    return bool(violations)


with stop_on_signals():
    sys.exit(main())
