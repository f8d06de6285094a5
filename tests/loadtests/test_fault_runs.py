"""A short set of the fault runs. `scripts/faults` runs them all."""

import shutil
import subprocess
from pathlib import Path

from loadtests import redis_groups
from loadtests.faults.catalogue import FAULTS
from loadtests.faults.run import run_once
from loadtests.shop import throwaway_stack
from seckill.devstack.stack import PYTHON, unconfigured_environment

ROOT = Path(__file__).parents[2]


def test_the_promises_hold_through_faults():
    with redis_groups.servers() as servers:
        redis_groups.single(servers)
        with throwaway_stack(web=2, workers=1, **servers.settings) as stack:
            for name in (
                "redis-killed",
                "redis-emptied",
                "redis-full",
                "worker-killed",
                "postgres-killed",
            ):
                verdict = run_once(stack, servers, FAULTS[name], seed=1).verdict
                assert (name, verdict.violations) == (name, [])
                assert verdict.stored > 50


def test_a_build_that_deletes_claims_before_its_commit_is_caught(tmp_path):
    for package in ("config", "idgen", "inventory", "orders", "seckill"):
        shutil.copytree(ROOT / package, tmp_path / package)
    settlement, line = (
        tmp_path / "orders/settlement/store.py",
        "        batch = claims.read_head(sale_id)\n",
    )
    too_early = "        claims.ack(sale_id, [verdict(claim, 'ordered') for claim in batch])\n"
    settlement.write_text(settlement.read_text().replace(line, line + too_early))
    result = subprocess.run(
        [*PYTHON, "loadtests.faults", "postgres-killed", "--seeds", "1"],
        env=unconfigured_environment() | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "accepted purchases lost" in result.stdout, result.stderr
