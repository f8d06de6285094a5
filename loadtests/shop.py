"""Drives a running Seckill over HTTP, as its operator and as any of its buyers."""

import contextlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import httpx

from loadtests.signing import buyer_token, payment_for, signed_callback
from seckill.devstack.ports import free_port
from seckill.devstack.stack import Stack, unconfigured_environment
from seckill.management.home import Home

T = TypeVar("T")


# This gives a raffle many entries at once. It takes the sale's ID and their number.
FILL_RAFFLE = """
    INSERT INTO orders_entry (public_id, sale_id, buyer, number, variant, quantity, reference,
                              requirement, state, created_at)
    SELECT gen_random_uuid(), %s, gen_random_uuid(), 1, 0, 1, '', '', 'entered', now()
    FROM generate_series(1, %s)"""


def wait_for(condition: Callable[[], T], seconds: float = 30, *, every: float = 0.02) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {condition.__code__}.")
        time.sleep(every)
    return result


@contextlib.contextmanager
def throwaway_stack(
    *, web: int, workers: int, edge: bool = False, **settings: str
) -> Iterator[Stack]:
    with tempfile.TemporaryDirectory(prefix="seckill-") as folder:
        env = unconfigured_environment() | settings
        with Stack(
            Home(Path(folder)), env, port=free_port(), web=web, workers=workers, edge=edge
        ) as stack:
            yield stack


def audit(stack: Stack, sale_id: int) -> dict[str, Any]:
    result = stack.run("audit", str(sale_id), "--json")
    if not result.stdout:
        raise RuntimeError(f"The audit did not run: {result.stderr}")
    return json.loads(result.stdout)["sales"][0]


class Shop(httpx.Client):
    def __init__(self, url: str, settings: Mapping[str, str], timeout_s: float = 30) -> None:
        super().__init__(base_url=url, timeout=timeout_s, trust_env=False, verify=False)
        self._settings = settings
        self._goods = 0
        self.claims: dict[str, dict[str, object]] = {}  # What else each buyer's token says.

    def as_buyer(self, buyer: str) -> dict[str, str]:
        secret, claims = self._settings["SECKILL_JWT_SECRET"], self.claims.get(buyer, {})
        return {"Authorization": f"Bearer {buyer_token(secret, buyer, **claims)}"}

    def as_operator(self) -> dict[str, str]:
        return {"Authorization": f"Token {self._settings['OPERATOR_TOKEN']}"}

    def operate(self, method: str, path: str, body: object = None) -> httpx.Response:
        return self.request(
            method, f"/api/v1/operator/{path}", json=body, headers=self.as_operator()
        )

    def create_sale(
        self, stock: int | Mapping[str, int], *, starts_in_s: float = -1, **terms: object
    ) -> int:
        """`stock` is the units of the only variant, or of each SKU."""
        if not self._goods:
            goods = self.operate("POST", "goods", {"name": "Mechanical keyboard"})
            self._goods = goods.raise_for_status().json()["id"]
        starts_at = datetime.now(UTC) + timedelta(seconds=starts_in_s)
        sale: dict[str, object] = {"goods": self._goods, "price": "9.90", "currency": "CNY"}
        if isinstance(stock, int):
            sale["stock"] = stock
        else:
            sale["variants"] = [{"sku": sku, "stock": units} for sku, units in stock.items()]
        times = {"starts_at": f"{starts_at}", "ends_at": f"{starts_at + timedelta(hours=2)}"}
        return self.operate("POST", "sales", sale | times | terms).raise_for_status().json()["id"]

    def create_campaign(self, limit: int | None) -> int:
        campaign = {"name": "Double Eleven", "per_buyer_limit": limit}
        return self.operate("POST", "campaigns", campaign).raise_for_status().json()["id"]

    def sale(self, sale_id: int) -> dict[str, Any]:
        return self.get(f"/api/v1/sales/{sale_id}").json()

    def buy(
        self, sale_id: int, buyer: str, key: str, *, url: str = "", **body: object
    ) -> httpx.Response:
        headers = {**self.as_buyer(buyer), "Idempotency-Key": key}
        url = url or f"/api/v1/sales/{sale_id}/purchases"
        return self.post(url, json=body or None, headers=headers)

    def entry(self, method: str, sale_id: int, buyer: str, **body: object) -> httpx.Response:
        path = f"/api/v1/sales/{sale_id}/entry"
        return self.request(method, path, json=body or None, headers=self.as_buyer(buyer))

    def result(self, sale_id: int, buyer: str, order_id: str) -> httpx.Response:
        path = f"/api/v1/sales/{sale_id}/purchases/{order_id}"
        return self.get(path, headers=self.as_buyer(buyer))

    def order(self, buyer: str, order_id: str) -> httpx.Response:
        return self.get(f"/api/v1/orders/{order_id}", headers=self.as_buyer(buyer))

    def cancel(self, buyer: str, order_id: str) -> httpx.Response:
        return self.post(f"/api/v1/orders/{order_id}/cancel", headers=self.as_buyer(buyer))

    def checkout(self, buyer: str, order_id: str, **body: object) -> httpx.Response:
        path = f"/api/v1/orders/{order_id}/checkout"
        return self.post(path, json=body or None, headers=self.as_buyer(buyer))

    def pay(
        self, order: dict[str, Any], *, type: str = "payment.succeeded", **changes: object
    ) -> httpx.Response:
        document = {"type": type, "data": payment_for(order)["data"] | changes}
        body, headers = signed_callback(self._settings["SECKILL_PAYMENT_SECRET"], document)
        return self.post("/api/v1/payments/callback", content=body, headers=headers)

    def orders(self, sale_id: int) -> list[dict[str, Any]]:
        orders: list[dict[str, Any]] = []
        url = f"/api/v1/operator/orders?sale={sale_id}"
        while url:
            page = self.get(url, headers=self.as_operator()).raise_for_status().json()
            orders, url = orders + page["results"], page["next"]
        return orders
