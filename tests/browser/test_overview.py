"""The front page and "Your orders" show a buyer's entries, wins and time to pay."""

import re

from playwright.sync_api import expect

from loadtests.shop import wait_for
from tests.entries import enter, raffle
from tests.support import later


def test_both_pages_show_a_win_its_deadline_and_an_entry(page, live_shop, link):
    won, entered = (raffle(live_shop, 1, title=name, per_buyer_limit=2) for name in ("Won", "Open"))
    for sale in (won, entered):
        enter(live_shop, sale, "olga", quantity=2)
    live_shop.operate("PATCH", f"sales/{won}", {"draw_at": later(seconds=0).isoformat()})
    wait_for(lambda: live_shop.orders(won), every=0.2)
    told = [
        re.compile(r"Won.*You won this in the raffle.*Quantity 1.*Pay within 0[01]:", re.S),
        re.compile(r"Open.*Up to 2.*You are in the draw", re.S),
    ]
    page.clock.install()
    page.goto("/#" + link(0, "olga").partition("#")[2])
    expect(page.locator("#pending section")).to_have_text(told)
    wait_for(
        lambda: page.clock.run_for(15_000) or page.locator(f"[data-sale='{won}']").count(), every=1
    )
    expect(page.locator(f"[data-sale='{won}'] .state:visible")).to_have_text(["You have won"])
    page.get_by_role("link", name="Your orders").click()
    expect(page.locator("#orders section")).to_have_text(told)
    live_shop.operate("POST", f"sales/{entered}/end").raise_for_status()
    page.clock.fast_forward(15_000)
    expect(page.locator("#orders section").last).to_contain_text("no draw took place")
    page.click("#sign-out")
    expect(page.locator("#orders section")).to_have_count(0)


def test_a_visitor_who_is_not_signed_in_asks_the_api_for_nothing(page):
    asked = []
    page.on("request", lambda call: call.resource_type == "image" or asked.append(call.url))
    page.clock.install()
    for path in ("/", "/orders/"):
        page.goto(path)
        page.clock.run_for(16_000)
    expect(page.locator("#notice")).to_have_text("Sign in to see your orders.")
    assert [url for url in asked if "/api/" in url] == []
