"""A short set of the fault runs. `scripts/faults` runs them all."""

import shutil
import subprocess
from pathlib import Path

import pytest

from loadtests import redis_groups
from loadtests.faults.catalogue import FAULTS
from loadtests.faults.run import run_once, running_site
from seckill.devstack.stack import PYTHON, unconfigured_environment
from tests.deployment import debian_program

ROOT = Path(__file__).parents[2]
READ = "        batches, is_all = claims.read_head(sale_id)\n"
BREAKS = {
    "accepted purchases lost": (
        "orders/settlement/store.py",
        READ,
        READ + "        claims.ack(sale_id, batches, {})\n",
    ),
    "timely payments lost their orders": (
        "orders/payments/receivers.py",
        "return earliest - MARGIN",
        "return now + MARGIN",
    ),
    "winners' retries refused": (
        "seckill/gate/purchases.py",
        "if flag and digest not in flag.winners:",
        "if flag:",
    ),
}


def test_the_promises_hold_through_faults():
    with running_site(redis_groups.single, "postgres") as site:
        local = ("sale-row-held", "bodies-stalled", "provider-frozen")
        for name in (
            *local,
            "offer-killed",
            "draw-killed",
            "redis-emptied+postgres-killed",
            "redis-killed",
        ):
            result = run_once(site, FAULTS[name], seed=1)
            assert (name, result.violations) == (name, [])
            assert all(verdict.stored for verdict in result.verdicts)


def test_they_also_hold_behind_the_edge():
    with running_site(redis_groups.single, "redis", edge=True) as site:
        result = run_once(site, FAULTS["redis-older-copy"], seed=1)
    assert (result.violations, result.refused_by_edge > 0) == ([], True)


def test_a_broken_build_is_caught_by_each_rule(tmp_path):
    for package in ("config", "idgen", "inventory", "orders", "seckill"):
        shutil.copytree(ROOT / package, tmp_path / package)
    for name, right, wrong in BREAKS.values():
        source = (tmp_path / name).read_text()
        assert right in source
        (tmp_path / name).write_text(source.replace(right, wrong))
    result = subprocess.run(
        [*PYTHON, "loadtests.faults", "postgres-killed", "--seeds", "1"],
        env=unconfigured_environment() | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert [rule for rule in BREAKS if rule not in result.stdout] == [], result.stderr


def test_they_also_hold_across_hosts():
    for name in ("cc", "ip", "nft", "wirefilter"):
        debian_program(name)
    command = [*PYTHON, "loadtests.hosts", "split:primary", "lost:worker"]
    result = subprocess.run(command, env=unconfigured_environment(), capture_output=True, text=True)
    if "namespaces are not allowed" in result.stderr:
        pytest.skip(result.stderr)
    assert result.stdout.endswith("Every promise held.\n"), result.stdout + result.stderr
    assert result.stdout.count("\n| `") == 2
