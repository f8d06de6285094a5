"""Follows docs/first-sale.md as it is printed, with Stripe's stand-in in place of Stripe."""

import re
import subprocess

import httpx

from loadtests.shop import throwaway_stack, wait_for
from loadtests.stand_ins.stripe import StripeStandIn
from tests.deployment import CHECKOUT, ROOT

PAGE = (ROOT / "docs/first-sale.md").read_text()


def blocks(kind):
    return re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_leads_to_a_branded_sale_with_sign_in_and_payment(tmp_path, monkeypatch):
    settings = dict(line.split("=", 1) for line in "".join(blocks("ini")).splitlines())
    del settings["SECKILL_PUBLIC_URL"]  # This stack has another port.
    sign_in = settings["SECKILL_SIGN_IN_URL"]  # Seckill calls it, so it must be on this machine.
    settings["SECKILL_SIGN_IN_URL"] = sign_in.replace("shop.example", "127.0.0.1:1")
    with (
        StripeStandIn() as stripe,
        throwaway_stack(web=1, workers=1, **settings | stripe.settings) as stack,
        httpx.Client(base_url=stack.url, trust_env=False) as browser,
    ):
        assert stripe.settings.keys() - settings.keys() == {"SECKILL_STRIPE_API_URL"}
        stripe.loses_notification = lambda: True  # Stripe cannot reach a laptop.
        script = blocks("sh")[1].replace("scripts/seckill", str(CHECKOUT / "seckill"))
        *importing, preflight = script.splitlines()
        subprocess.run(
            ["bash", "-ec", "\n".join(importing)], cwd=tmp_path, env=stack.env, check=True
        )
        wait_for(lambda: subprocess.run(preflight.split(), env=stack.env).returncode == 0)
        page = browser.get("/sales/1/").text
        assert [
            each for each in ("Tea &amp; Co", "seckill.css", "to-the-sale") if each not in page
        ] == []

        shops_code = {}
        exec(blocks("python")[0], shops_code)
        for name in ("SECKILL_PUBLIC_URL", "SECKILL_JWT_SECRET"):
            monkeypatch.setenv(name, stack.settings[name])
        token = shops_code["way_back"]("ann", f"{stack.url}/sales/1/").partition("#token=")[2]
        browser.headers["Authorization"] = f"Bearer {token}"
        key, tea = {"Idempotency-Key": "k"}, {"sku": "TEA-250"}
        bought = browser.post("/api/v1/sales/1/purchases", json=tea, headers=key).raise_for_status()
        order = f"/api/v1/orders/{bought.json()['order_id']}"
        wait_for(lambda: browser.get(order).is_success, every=0.2)
        assert stripe.pay(browser.post(f"{order}/checkout").json()["url"])
        wait_for(lambda: browser.get(order).json()["status"] == "paid", 60, every=0.5)
