import pytest


@pytest.fixture
def three(shop):
    """Three units at 100.00 each, paid with 5.95 of shipping."""
    from tests.support import ordered  # This file may be read before Django is set up.

    order = ordered(shop, shop.create_sale(3, price="100", per_buyer_limit=3), "a", quantity=3)
    shop.pay(order, amount="305.95", extra_amount="5.95")
    return order
