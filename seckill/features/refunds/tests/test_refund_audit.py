import pytest
from django.db.models import F

from orders.audit import audit_sale
from orders.models import Order, Payment
from tests.support import assert_sound, ordered

CORRUPTIONS = {
    "wrong_refunded": lambda: Order.objects.update(status="refunded"),
    "wrong_dispute": lambda: Order.objects.update(dispute="open"),
    "over_refunded": lambda: Payment.objects.update(refunded_amount=F("amount") + 1),
}


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_the_audit_names_each_wrong_refund_or_dispute(shop, name):
    sale = shop.create_sale(1)
    shop.pay(ordered(shop, sale, "a"))
    assert_sound(sale)
    CORRUPTIONS[name]()
    assert name in [finding.partition(":")[0] for finding in audit_sale(sale).broken]
