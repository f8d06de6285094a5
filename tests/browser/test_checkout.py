"""The whole way from the sale page, through a stand-in's own page, and back to the paid order."""

import contextlib
from urllib.parse import unquote

import pytest
import segno
from playwright.sync_api import expect

from loadtests.shop import Shop, throwaway_stack
from tests.providers import STAND_INS

PHONE = {
    "user_agent": "Mozilla/5.0 (iPhone) Mobile/15E148",
    "viewport": {"width": 390, "height": 844},
}


@pytest.fixture(scope="module")
def providers():
    with contextlib.ExitStack() as running:
        yield {name: running.enter_context(make()) for name, make in STAND_INS.items()}


@pytest.fixture(scope="module")
def site(providers):
    settings = {name: text for each in providers.values() for name, text in each.settings.items()}
    with throwaway_stack(web=1, workers=1, **settings) as stack:
        yield stack


@pytest.fixture
def live_shop(site):
    with Shop(site.url, site.settings) as client:
        yield client


@pytest.fixture
def win(new_page, live_shop, link):
    def buy_two(terms=None, **device):
        page, sale = new_page(**device), live_shop.create_sale(5, per_buyer_limit=2, **terms or {})
        page.goto(link(sale, "ann"))
        page.fill("#quantity", "2")
        page.click("#buy")
        expect(page.locator(".order .status")).to_have_text("Awaiting payment")
        return page, live_shop.orders(sale)[0]

    return buy_two


@pytest.mark.parametrize(
    ("label", "device"),
    [("Stripe", {}), ("Alipay", {}), ("Alipay", PHONE), ("WeChat Pay", PHONE)],
    ids=["stripe", "alipay", "alipay-phone", "wechatpay-phone"],
)
def test_a_buyer_pays_on_the_providers_page_and_comes_back_to_their_order(win, label, device):
    page, order = win(**device)
    page.get_by_role("button", name=f"Pay with {label}").dblclick()
    expect(page.locator("#total")).to_have_text("1980")
    url = page.url
    page.go_back()
    page.get_by_role("button", name=f"Pay with {label}").click()
    expect(page).to_have_url(url)
    page.get_by_role("button", name="Pay", exact=True).click()
    expect(page.locator(".order .status")).to_have_text("Paid")
    expect(page.locator(".order")).to_be_focused()
    expect(page.locator(".order-id")).to_have_text(order["id"])


def test_a_scanned_code_pays_although_its_notification_is_lost(
    win, live_shop, providers, monkeypatch
):
    monkeypatch.setattr(providers["wechatpay"], "loses_notification", lambda: True)
    page, order = win()
    page.get_by_role("button", name="Pay with WeChat Pay").click()
    image, url = (
        page.get_by_alt_text("QR code"),
        live_shop.checkout("ann", order["id"], provider="wechatpay").json()["url"],
    )
    expect(image).to_be_visible()
    assert image.evaluate("image => image.decode().then(() => true)")
    modules = segno.make_qr(url).svg_data_uri(light="white", omitsize=True)
    assert unquote(image.get_attribute("src")) == unquote(modules)
    assert providers["wechatpay"].pay(url)
    expect(page.locator(".order .status")).to_have_text("Paid", timeout=60_000)
    expect(image).to_be_hidden()


def test_the_page_says_when_a_checkout_does_not_open(win, providers, monkeypatch):
    page, _ = win({"currency": "USD", "price": "0.10"})
    expect(page.locator(".provider")).to_have_text(["Pay with Stripe"])
    page.click(".provider")
    expect(page.locator(".failure")).to_contain_text("cannot be paid that way")
    monkeypatch.setattr(providers["stripe"], "status", 500)
    page.click(".provider")
    expect(page.locator(".failure")).to_contain_text("did not open")
