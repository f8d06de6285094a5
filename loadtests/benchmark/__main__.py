import argparse
import os
import sys
import tempfile
from pathlib import Path

from loadtests.benchmark.chart import chart
from loadtests.benchmark.checkouts import checkouts
from loadtests.benchmark.committing import committed
from loadtests.benchmark.crowds import expiry, repeats, stampede, waiting_room
from loadtests.benchmark.drops import imports
from loadtests.benchmark.entries import draw, entries
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.head_to_head import head_to_head, signed_tokens
from loadtests.benchmark.ids import ids
from loadtests.benchmark.journey import paid, visitors
from loadtests.benchmark.recovery import emptied
from loadtests.benchmark.scale import finished_sales, many_sales, million
from loadtests.benchmark.servers import servers
from loadtests.benchmark.steps import orders, pages
from loadtests.benchmark.wrk import Wrk
from seckill.devstack.signals import stop_on_signals
from seckill.http.sockets import allow_many_connections
from seckill.management.arguments import number

SCENARIOS = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (
        head_to_head,
        servers,
        signed_tokens,
        pages,
        orders,
        committed,
        paid,
        visitors,
        stampede,
        repeats,
        expiry,
        checkouts,
        million,
        many_sales,
        finished_sales,
        waiting_room,
        entries,
        draw,
        emptied,
        imports,
        ids,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description="Needs Linux and two cores.")
    parser.add_argument("scenarios", nargs="*", help=f"default: {', '.join(SCENARIOS)}")
    parser.add_argument("--rounds", type=number(1, 100), default=3)
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the headline figures here")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("the system and the load each need a core")
    os.sched_setaffinity(0, cores[:1])  # Every server inherits this.
    allow_many_connections()
    figures = Figures()
    with tempfile.TemporaryDirectory(prefix="seckill-") as folder:
        wrk = Wrk(Path(folder), cores[-1])
        for name in options.scenarios or SCENARIOS:
            print(name, file=sys.stderr, flush=True)
            SCENARIOS[name](wrk, figures, options.rounds)
    print(figures.table())
    if options.chart:
        options.chart.write_text(chart(figures))


with stop_on_signals():
    main()
