"""Checks the client in Node and with tsc, and the pages against the oldest browsers."""

import json
import re
import subprocess
from pathlib import Path

from loadtests.shop import wait_for
from loadtests.stand_ins.stripe import StripeStandIn
from orders.models import Order
from seckill.pages.assets import FOLDER
from tests.entries import raffle
from tests.support import in_thread, settle

HERE = Path(__file__).parent


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_typed_program_buys_from_node(node_project, shop, start_provider):
    start_provider(StripeStandIn)
    (node_project / "api.json").write_text(shop.get("/api/schema").text)
    run(node_project, "npx", "--no", "--", "openapi-typescript", "api.json", "-o", "api.d.ts")
    run(node_project, "npx", "--no", "--", "tsc", "--strict", "--module", "node20", "shop.ts")
    tokens = []
    for number in (1, 2):
        shop.claims["ann"] = {"jti": str(number)}
        tokens.append(shop.as_buyer("ann")["Authorization"].split()[1])
    sale = shop.create_sale(5)
    given = json.dumps([str(shop.base_url), tokens, sale, raffle(shop, 1)])
    code = f"console.log(JSON.stringify(await (await import('./shop.js')).run(...{given})))"
    running = in_thread(lambda: run(node_project, "node", "--input-type=module", "-e", code))
    wait_for(lambda: settle(sale) or running.done(), 90, every=0.1)
    *told, why = json.loads(running.result())
    assert told == ["pending_payment", 1, 0, "stripe", "entered", "limit_reached"]
    assert ("Signed out" in why, Order.objects.count()) == (True, 1)


def test_the_types_name_each_method_of_the_client():
    methods = set(
        re.findall(r"^  (?:async )?(\w+)\(.*{$", (FOLDER / "client.js").read_text(), re.M)
    )
    typed = set(re.findall(r"^  (\w+)(?:<.*>)?\(", (FOLDER / "client.d.ts").read_text(), re.M))
    assert (methods - typed, len(methods) > 10) == ({"send"}, True)


def test_the_pages_use_nothing_that_the_oldest_browsers_lack(node_project):
    for folder in (FOLDER, FOLDER.parents[1] / "features/campaigns/static/seckill"):
        assert run(node_project, "node", "old_browsers.js", folder) == ""
    oldest = json.loads((HERE / "package.json").read_text())["browserslist"]
    manual = (HERE.parents[1] / "docs/storefront.md").read_text()
    assert [each for each in oldest if each.replace(" >=", "") not in manual] == []


def test_that_check_finds_what_they_lack(node_project, tmp_path):
    (tmp_path / "shop.css").write_text("a:has(b) { color: light-dark(red, blue); }")
    (tmp_path / "new.js").write_text(
        "class A { static { new BroadcastChannel(AbortSignal.timeout(1)); } }"
    )
    found = run(node_project, "node", "old_browsers.js", tmp_path)
    lacking = (":has", "light-dark", "newer syntax", "BroadcastChannel", "timeout")
    assert [each for each in lacking if each not in found] == [], found
