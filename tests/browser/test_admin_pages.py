"""The admin's pages fit a laptop and a phone, and lose nothing that was typed."""

import pytest
from playwright.sync_api import expect

from tests.entries import enter, raffle
from tests.support import stored, win

LONG = "Limited-Edition-Anniversary-Sneaker-" * 3
OVERFLOWING = """() => {
  const isTooWide = (each) => each.scrollWidth > each.clientWidth + 1;
  const lists = innerWidth > 1000 ? ", .results" : "";
  const selector = `html, #content:not(.colMS), .main, .tiles dd${lists}`;
  const found = [...document.querySelectorAll(selector)].filter(isTooWide);
  const isSqueezed = (each) => each.innerText.length > 8 && each.offsetWidth < 80;
  found.push(...[...document.querySelectorAll("#result_list tbody th")].filter(isSqueezed));
  return found.map((each) => each.className || each.tagName);
}"""


def sign_in(page, site):
    page.fill("#id_username", "admin")
    page.fill("#id_password", site.settings["ADMIN_PASSWORD"])
    page.keyboard.press("Enter")
    expect(page.locator("#user-tools")).to_be_attached()


def test_no_page_overflows_with_large_amounts_and_long_names(page, site, live_shop):
    campaign = live_shop.create_campaign(None)
    live_shop.operate("PATCH", f"campaigns/{campaign}", {"name": LONG})
    terms = {"title": LONG, "price": "98765432.10", "per_buyer_limit": 9000, "campaign": campaign}
    sale, drawn = live_shop.create_sale({LONG: 9000, "M": 1}, **terms), raffle(live_shop, {LONG: 1})
    order = stored(live_shop, LONG, win(live_shop, sale, LONG, "k", sku=LONG, quantity=9000))
    live_shop.pay(order).raise_for_status()
    enter(live_shop, drawn, LONG)
    page.goto("/admin/")
    sign_in(page, site)
    links = "links => links.map((each) => each.pathname)"
    paths = {"/admin/", *page.locator("#content-main a").evaluate_all(links)}
    paths |= {f"/admin/orders/order/{each}/" for each in (f"{order['id']}/change", "block")}
    paths |= {f"/admin/orders/order/{order['id']}/act/refund/", "/admin/inventory/sale/import/"}
    for view in ("change", "console", "report", "history", "preflight"):
        paths |= {f"/admin/inventory/sale/{each}/{view}/" for each in (sale, drawn)}
        paths.add(f"/admin/inventory/campaign/{campaign}/{view}/")
    overflowing = {}
    for path in sorted(paths):
        assert page.goto(path).ok, path
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            if found := page.evaluate(OVERFLOWING):
                overflowing[path, width] = found
    assert overflowing == {}


@pytest.mark.parametrize("interruption", ["sign-in", "language"])
def test_what_was_typed_outlasts_a_lapsed_sign_in_and_a_switch_of_language(
    page, site, live_shop, interruption
):
    sale = live_shop.create_sale({"S": 1})
    page.goto(f"/admin/inventory/sale/{sale}/change/")
    sign_in(page, site)
    page.locator("#variants-group .add-row a").click()
    typed = {
        "title": "Typed",
        "variants-1-sku": "M",
        "variants-1-price": "7",
        "variants-1-stock": "2",
    }
    for name, text in typed.items():
        page.fill(f"#id_{name}", text)
    page.check("#id_needs_address")
    if interruption == "sign-in":
        page.context.clear_cookies(name="sessionid")
        page.click("[name=_save]")
        sign_in(page, site)
    else:
        page.click(".language button")
    expect(page.locator(".messagelist .warning")).to_be_visible()
    expect(page.locator("#id_variants-1-stock")).to_have_value("2")
    page.click("[name=_continue]")
    expect(page.locator(".messagelist .success")).to_be_visible()
    expect(page.locator(".messagelist .warning")).to_have_count(0)
    saved = live_shop.operate("GET", f"sales/{sale}").json()
    assert (saved["title"], saved["stock"], saved["needs_address"]) == ("Typed", 3, True)
