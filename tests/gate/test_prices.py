"""A purchase that names the price which its buyer saw is never made at another."""

from datetime import timedelta

import pytest
from django.utils import timezone

from inventory.live.keys import sale_key
from tests.support import assert_sound, claims, code, sweep, win_soon


def test_a_price_that_changed_just_before_the_start_is_refused(shop):
    sale = shop.create_sale(5, price="9.90", starts_in_s=3600)
    shown = {name: shop.sale(sale)[name] for name in ("price", "currency")}
    change = {"price": "19.90", "starts_at": f"{timezone.now() - timedelta(seconds=1)}"}
    shop.operate("PATCH", f"sales/{sale}", change).raise_for_status()
    assert (code(shop.buy(sale, "a", "k", **shown)), claims(sale)) == ("price_changed", [])
    won = shop.buy(sale, "a", "k", price="19.90")
    assert (code(won), shop.buy(sale, "a", "k", **shown).json()) == (202, won.json())
    assert_sound(sale)


@pytest.mark.parametrize(
    ("named", "outcome"),
    [
        ({"price": "12.50", "currency": "CNY"}, 202),
        ({"price": 12.5, "currency": " cny "}, 202),
        ({"price": None, "currency": None}, 202),
        ({"price": "10.00"}, "price_changed"),  # This is the other variant's.
        ({"price": 0}, "price_changed"),
        ({"price": "1e999"}, "price_changed"),
        ({"price": "12.50", "currency": "USD"}, "price_changed"),
        ({"currency": "USD"}, "price_changed"),
        ({"price": "cheap"}, "invalid_request"),
        ({"price": "NaN"}, "invalid_request"),
    ],
)
def test_it_is_compared_with_the_variants_own_however_it_is_spelled(shop, named, outcome):
    variants = [{"sku": "S", "price": 10, "stock": 1}, {"sku": "L", "price": "12.5", "stock": 1}]
    sale = shop.create_sale({"S": 1, "L": 1}, starts_in_s=3600)
    change = {"variants": variants, "starts_at": f"{timezone.now() - timedelta(seconds=1)}"}
    shop.operate("PATCH", f"sales/{sale}", change).raise_for_status()
    assert code(shop.buy(sale, "a", "k", sku="L", **named)) == outcome


@pytest.mark.parametrize(("its_own", "named"), [("CNY", "rmb"), ("RMB", "CNY"), ("RMB", "RMB")])
def test_a_currency_may_be_named_by_its_other_name(shop, its_own, named):
    sale = shop.create_sale(1, currency=its_own)
    assert code(shop.buy(sale, "a", "k", currency=named)) == 202


def test_a_sale_whose_prices_redis_has_lost_is_rebuilt(shop, redis):
    sale = shop.create_sale(5, price="9.90")
    redis.delete(sale_key(sale, "card"))
    assert code(shop.buy(sale, "a", "k", price="9.90")) == "unavailable"
    sweep()
    assert win_soon(shop, sale, "a")


def test_an_entry_names_no_price(shop):
    sale = shop.create_sale(0, waiting_list=True)
    assert list(shop.entry("PUT", sale, "a", price="1.00").json()["errors"]) == ["price"]
