"""What support does, through the API and through the admin's forms."""

import re

from orders.models import Order, Payment
from tests.support import assert_sound, left


def act(shop, order, name, key=None, **body):
    headers = shop.as_operator() | ({"Idempotency-Key": key} if key else {})
    path = f"/api/v1/operator/orders/{order['id']}/{name}"
    return shop.post(path, json={"reason": "Ticket 7"} | body, headers=headers)


def standing(order):
    """The order's status and refunded units, the units on sale, and the money given back."""
    row = Order.objects.get(pk=order["id"])
    given_back = Payment.objects.filter(order_id=row.pk).earliest("pk").refunded_amount
    assert_sound(row.sale_id)
    units = row.quantity if row.status == "refunded" else row.refunded_quantity
    return row.status, units, left(row.sale_id), f"{given_back:.2f}"


class Form:
    """One of an order's forms, which sends the hidden fields of its latest showing."""

    def __init__(self, client, order, name):
        self.client, self.path = client, f"/admin/orders/order/{order['id']}/act/{name}/"
        self.page, self.sent = client.get(self.path), {"reason": "Ticket 7"}

    def send(self, **typed):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', self.page.text)
        self.sent = self.sent | dict(hidden) | typed
        return self.send_again()

    def send_again(self, **typed):
        self.page = self.client.post(self.path, self.sent | typed, follow=True)
        return self.page.text
