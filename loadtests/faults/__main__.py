import argparse
import contextlib
import statistics
import sys

from loadtests import redis_groups
from loadtests.faults.catalogue import FAULTS
from loadtests.faults.run import Result, run_once, running_site
from seckill.devstack.signals import stop_on_signals

COUNTS = ("accepted", "lost", "oversold", "stranded", "paid_in_time", "of_those_expired", "entries")


def table_row(name: str, results: list[Result]) -> str:
    verdicts = [verdict for result in results for verdict in result.verdicts]
    sums = [f"{sum(getattr(verdict, count) for verdict in verdicts):,}" for count in COUNTS]
    times = [result.recovery_s for result in results]
    recovery = f"{statistics.median(times):.1f} ({max(times):.1f})"
    by_edge = f"{sum(result.refused_by_edge for result in results):,}"
    return "| " + " | ".join([f"`{name}`", results[0].proof, *sums, recovery, by_edge]) + " |"


def main() -> int:
    parser = argparse.ArgumentParser("scripts/faults", description="Break live sales on loopback.")
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"default: {', '.join(FAULTS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--durability", choices=("redis", "postgres"), default="redis")
    parser.add_argument("--edge", action="store_true", help="put nginx and its edge in front")
    options = parser.parse_args()
    if unknown := set(options.faults) - set(FAULTS):
        parser.error(f"no such fault: {', '.join(unknown)}")
    fitting = [name for name in FAULTS if not (options.edge and FAULTS[name].is_at_the_socket)]
    titles = [count.replace("_", " ").capitalize() for count in COUNTS]
    print(
        "| Fault | Seen to hit traffic | "
        + " | ".join(titles)
        + " | Recovery, s | Refused by the edge |"
    )
    print("|---|---|" + "--:|" * (len(COUNTS) + 2), flush=True)
    has_failed, shared_site = False, None
    with contextlib.ExitStack() as running:
        for name in options.faults or fitting:
            fault, results = FAULTS[name], []
            for seed in options.seeds:
                if fault.topology is redis_groups.single:
                    shared_site = shared_site or running.enter_context(
                        running_site(fault.topology, options.durability, edge=options.edge)
                    )
                    results.append(run_once(shared_site, fault, seed))
                else:  # A failover uses up a replica.
                    with running_site(
                        fault.topology, options.durability, edge=options.edge
                    ) as site:
                        results.append(run_once(site, fault, seed))
                for violation in results[-1].violations:
                    print(f"{name}, seed {seed}: {violation}", flush=True)
                    has_failed = True
            print(table_row(name, results), flush=True)
    print("\nA promise was broken." if has_failed else "\nEvery promise held.")
    return has_failed


with stop_on_signals():
    sys.exit(main())
