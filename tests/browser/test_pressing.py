"""In a waiting room, only a press of the button orders, and only what the button showed."""

import pytest
from playwright.sync_api import expect

from tests.support import later

VARIANTS = [{"sku": "S", "price": "5", "stock": 5}, {"sku": "L", "price": "7", "stock": 5}]


@pytest.fixture
def sale(live_shop):
    terms = {"variants": VARIANTS, "price": "5", "entry": "queue", "starts_in_s": 600}
    return live_shop.create_sale({"S": 1}, **terms)


def start(shop, sale):
    shop.operate("PATCH", f"sales/{sale}", {"starts_at": later(seconds=0).isoformat()})


def wait_for_size(page, sku):
    page.check(f"[value={sku}]")
    page.click("#buy")
    expect(page.locator("#message")).to_contain_text("Places are drawn")


def test_an_arrow_key_on_another_size_orders_nothing(page, live_shop, link, sale):
    page.goto(link(sale, "ann"))
    wait_for_size(page, "S")
    expect(page.locator("#buy")).to_have_text("In line CN¥5.00")
    page.locator("[value=S]").press("ArrowRight")
    start(live_shop, sale)
    expect(page.locator("#state")).to_have_text("On sale")
    expect(page.locator("#message")).to_contain_text("buys nothing until you press")
    assert live_shop.sale(sale)["remaining"] == 10
    page.get_by_role("button", name="Buy when my turn comes · CN¥7.00").click()
    expect(page.locator(".order .total")).to_have_text("L · Quantity 1, total CN¥7.00")


def test_a_size_that_is_chosen_in_another_tab_stops_the_first(page, live_shop, link, sale):
    page.goto(link(sale, "ann"))
    wait_for_size(page, "S")
    other = page.context.new_page()
    other.goto(link(sale))
    other.check("[value=L]")
    expect(page.locator("#message")).to_contain_text("You changed your choice")
    expect(page.locator("[value=L]")).to_be_checked()


def test_the_last_press_on_any_device_decides_the_size(new_page, live_shop, link, sale):
    devices = {"S": new_page(), "L": new_page()}
    for sku, page in devices.items():
        page.goto(link(sale, "ann"))
        wait_for_size(page, sku)
    start(live_shop, sale)
    expect(devices["L"].locator(".order .total")).to_contain_text("L · Quantity 1")
    assert [order["sku"] for order in live_shop.orders(sale)] == ["L"]
