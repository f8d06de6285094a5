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

# These run one after another, since twelve hosts leave too little processor time for another site.
pytestmark = pytest.mark.xdist_group("fault runs")
ROOT = Path(__file__).parents[2]
BREAKS = {
    "accepted purchases lost": (
        "orders/settlement.py",
        "    if claims:\n",
        '    if claims := [claim for claim in claims if claim.buyer != "buyer-0-0"]:\n',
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
PUSH_IGNORES_THE_PARENT = (
    "inventory/journal/push.sql",
    "CONTINUE WHEN link[3]::bigint <> recent[1];",
    "CONTINUE WHEN link[2]::bigint = ANY(recent);",
)


def test_the_promises_hold_through_faults():
    with running_site(redis_groups.single) as site:
        for name in (
            "sale-row-held",
            "bodies-stalled",
            "provider-frozen",
            "offer-killed",
            "older-copy-campaign",
            "redis-emptied+postgres-killed",
            "web-killed-before-push",
        ):
            print(name)  # A failure then shows which one it was.
            result = run_once(site, FAULTS[name], seed=1)
            assert (name, result.violations) == (name, [])
            assert all(verdict.stored for verdict in result.verdicts)


def test_they_also_hold_behind_the_edge():
    with running_site(redis_groups.single, edge=True) as site:
        result = run_once(site, FAULTS["older-copy-sold-out"], seed=1)
    assert (result.violations, result.refused_by_edge > 0) == ([], True)


def complaints_about(breaks, fault, folder):
    """Runs the fault on a copy of the code that is broken in these ways."""
    for package in ("config", "idgen", "inventory", "orders", "seckill"):
        shutil.copytree(ROOT / package, folder / package)
    for name, right, wrong in breaks:
        source = (folder / name).read_text()
        assert right in source
        (folder / name).write_text(source.replace(right, wrong))
    result = subprocess.run(
        [*PYTHON, "loadtests.faults", fault, "--seeds", "1"],
        env=unconfigured_environment() | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stdout.endswith(f"These faults failed: {fault}.\n"), result.stderr
    return result.stderr


def test_a_broken_build_is_caught_by_each_rule(tmp_path):
    complaints = complaints_about(BREAKS.values(), "postgres-killed", tmp_path)
    assert [rule for rule in BREAKS if rule not in complaints] == [], complaints


def test_a_build_whose_push_ignores_the_parent_is_caught(tmp_path):
    complaints = complaints_about([PUSH_IGNORES_THE_PARENT], "older-copy-sold-out", tmp_path)
    assert "accepted purchases failed" in complaints


def test_they_also_hold_across_hosts():
    for name in ("cc", "ip", "nft", "wirefilter"):
        debian_program(name)
    command = [*PYTHON, "loadtests.hosts", "split:primary", "lost:worker"]
    result = subprocess.run(command, env=unconfigured_environment(), capture_output=True, text=True)
    if "namespaces are not allowed" in result.stderr:
        pytest.skip(result.stderr)
    assert result.stdout.endswith("Every promise held.\n"), result.stdout + result.stderr
    assert result.stdout.count("\n| `") == 2
