"""Runs the integration guide's examples as they are printed, so that the guide stays true."""

import json
import os
import re
import subprocess
from pathlib import Path

from inventory.models import Goods
from loadtests.signing import signed_callback
from tests.deployment import debian_program
from tests.support import ordered

GUIDE = (Path(__file__).parents[2] / "docs/integration.md").read_text()


def test_its_callback_pays_and_its_commands_refund(shop, secrets):
    debian_program("curl")
    sale = shop.create_sale(1, price="99.00")
    order = ordered(shop, sale, "ann")
    callback = json.loads(re.search(r"```json\n(.*?)```", GUIDE, re.DOTALL)[1])
    callback["data"]["order_id"] = order["id"]
    body, headers = signed_callback(secrets["SECKILL_PAYMENT_SECRET"], callback)
    paid = shop.post("/api/v1/payments/callback", content=body, headers=headers)
    assert paid.json()["state"] == "applied"
    script = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL))
    script = script.replace("http://127.0.0.1:8000", str(shop.base_url))
    script = script.replace('"goods": 1', f'"goods": {Goods.objects.get().pk}')
    env = {
        "PATH": os.environ["PATH"],
        "ORDER": order["id"],
        "OPERATOR_TOKEN": secrets["OPERATOR_TOKEN"],
    }
    output = subprocess.check_output(
        ["bash", "-ec", script.replace("sales/1/", f"sales/{sale}/")], env=env, text=True
    )
    assert '"refunds":"99.00"' in output
    assert '"type":"order.refunded"' in output
