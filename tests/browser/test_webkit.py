"""Runs the main path in WebKit, which every browser on an iPhone uses. It speaks WebDriver."""

import contextlib
import os
import shutil
import subprocess

import httpx
import pytest

from loadtests.shop import wait_for
from seckill.devstack.nginx import listens
from seckill.devstack.ports import free_port


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def webkit(tmp_path):
    """Yields a function that sends one WebDriver command to a new browser."""
    if not (shutil.which("WebKitWebDriver") and shutil.which("Xvfb")):
        pytest.skip("This test needs Debian's webkit2gtk-driver and xvfb.")
    port = free_port()
    with running("Xvfb", "-displayfd", "1", stdout=subprocess.PIPE, text=True) as screen:
        env = os.environ | {
            "DISPLAY": f":{screen.stdout.readline().strip()}",
            "HOME": str(tmp_path),
            "no_proxy": "*",
        }
        with (
            running("WebKitWebDriver", f"--port={port}", env=env),
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False
            ) as driver,
        ):
            wait_for(lambda: listens(port))
            opened = driver.post("/session", json={"capabilities": {}}).raise_for_status()
            session = f"/session/{opened.json()['value']['sessionId']}"
            try:
                yield (
                    lambda name, **body: (
                        driver.post(f"{session}/{name}", json=body)
                        .raise_for_status()
                        .json()["value"]
                    )
                )
            finally:
                driver.delete(session)


def test_a_buyer_waits_buys_a_size_and_pays_in_webkit(webkit, live_shop, link, demo_stack):
    def read(script):
        return webkit("execute/sync", script=f"return {script}", args=[])

    def click(selector):
        found = wait_for(
            lambda: read(f"document.querySelector('{selector}:enabled:not([hidden])')"), every=0.2
        )
        webkit(f"element/{next(iter(found.values()))}/click")

    def wait_for_status(status):
        wait_for(
            lambda: read("document.querySelector('#orders .status')?.textContent") == status,
            every=0.2,
        )

    sale = live_shop.create_sale({"S": 1, "L": 1}, entry="queue")
    webkit("url", url=demo_stack.url + link(sale, "ann"))
    assert "AppleWebKit/605" in read("navigator.userAgent")
    click("[value=L]")
    click("#buy")
    wait_for_status("Awaiting payment")
    assert read("getComputedStyle(document.body).backgroundColor") == "rgb(246, 245, 243)"
    click(".sandbox")
    wait_for_status("Paid")
    assert [(each["sku"], each["status"]) for each in live_shop.orders(sale)] == [("L", "paid")]
    webkit("url", url=f"{demo_stack.url}/orders/")
    wait_for_status("Paid")
