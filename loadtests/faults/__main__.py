import argparse
import contextlib
import sys

from loadtests import redis_groups
from loadtests.faults.catalogue import FAULTS
from loadtests.faults.run import run_once, running_site
from loadtests.faults.table import Table
from seckill.devstack.signals import stop_on_signals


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
    table = Table()
    shared_site = None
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
                table.note(f"{name}, seed {seed}", results[-1])
            table.add_row(name, results)
    return table.finish()


with stop_on_signals():
    sys.exit(main())
