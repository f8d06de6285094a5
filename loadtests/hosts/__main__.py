import argparse
import fnmatch
import subprocess
import sys
import tempfile
from pathlib import Path

from loadtests.faults.run import run_once
from loadtests.faults.table import Table
from loadtests.hosts.catalogue import faults_on
from loadtests.hosts.network import Network
from loadtests.hosts.site import HOSTS, site_on_hosts
from seckill.devstack.errors import StackError
from seckill.devstack.signals import stop_on_signals
from seckill.devstack.stack import SECKILL


def main(network: Network) -> int:
    faults = faults_on(network)
    parser = argparse.ArgumentParser("scripts/hosts", description="Break live sales on 12 hosts.")
    parser.add_argument(
        "faults", nargs="*", metavar="FAULT", help=f"or a pattern. Default: {', '.join(faults)}"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--durability", choices=("redis", "postgres"), default="redis")
    parser.add_argument("--rehearse", action="store_true", help="run `seckill rehearse` instead")
    options = parser.parse_args()
    chosen = {pattern: fnmatch.filter(faults, pattern) for pattern in options.faults or ["*"]}
    if unknown := [pattern for pattern, names in chosen.items() if not names]:
        parser.error(f"no such fault: {', '.join(unknown)}")
    with site_on_hosts(network, options.durability) as site:
        if options.rehearse:
            command = [*SECKILL, "rehearse", site.stack.url]
            return subprocess.call(command, env=site.stack.settings)
        table = Table()
        for name in (name for names in chosen.values() for name in names):
            results = []
            for way, fault in enumerate(faults[name], start=1):
                results.append(run_once(site, fault, options.seed))
                table.note(f"{name}, way {way}", results[-1])
            table.add_row(name, results)
    return table.finish()


with stop_on_signals(), tempfile.TemporaryDirectory(prefix="seckill-") as folder:
    try:
        sys.exit(main(Network(Path(folder), HOSTS)))
    except StackError as error:
        sys.exit(str(error))
