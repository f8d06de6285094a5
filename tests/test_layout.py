"""What import-linter's contracts in pyproject.toml cannot see."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_only_inventory_live_spells_out_a_sales_key():
    files = [
        path
        for package in ("config", "inventory", "orders", "seckill")
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".lua") and "{sale:" in path.read_text()
    ]
    assert {path.parent for path in files} == {ROOT / "inventory/live"}


def test_serving_loads_neither_the_local_stack_nor_the_load_tests():
    script = """import sys, config.asgi, orders.jobs
import seckill.management.cli, seckill.management.commands.web
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "seckill.gate.app" in loaded
    assert [name for name in loaded if name.startswith(("loadtests", "seckill.devstack"))] == []
