"""The whole way from the sale page, through a stand-in's own page, and back to the paid order."""

import contextlib
import re
from urllib.parse import unquote

import psycopg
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


def lapse_soon(site, order):
    with psycopg.connect(site.settings["DATABASE_URL"]) as database:
        lapse = "UPDATE orders_checkout SET expires_at = now() WHERE order_id = %s"
        database.execute(lapse, [order["id"]])


def test_coming_back_shows_a_payment_whose_notification_is_lost(win, site, providers, monkeypatch):
    monkeypatch.setattr(providers["stripe"], "loses_notification", lambda: True)
    page, _ = win()
    page.get_by_role("button", name="Pay with Stripe").click()
    expect(page.locator("#total")).to_have_text("1980")
    with psycopg.connect(site.settings["DATABASE_URL"]) as database:  # Beat will not look.
        database.execute("UPDATE orders_checkout SET ask_at = ask_at + interval '1 hour'")
    page.get_by_role("button", name="Pay", exact=True).click()
    expect(page.locator(".order .status")).to_have_text("Paid")


def test_a_bank_debit_is_shown_as_being_processed(win, live_shop, providers):
    stripe, (page, order) = providers["stripe"], win()
    url = live_shop.checkout("ann", order["id"], provider="stripe").json()["url"]
    assert stripe.pay_later(url)
    page.reload()
    expect(page.locator(".order .status")).to_contain_text("Your payment is being processed")
    expect(page.locator(".order button:visible")).to_have_count(0)
    page.goto("/orders/")
    card = page.locator(".panel", has_text=order["id"])
    expect(card.locator(".status")).to_contain_text("Your payment is being processed")
    stripe.hear_from_the_bank(stripe.visit(url), is_paid=False)
    page.go_back()
    expect(page.get_by_role("button", name="Pay with Stripe")).to_be_visible()


def test_the_page_says_how_long_an_alipay_link_must_be_waited_for(win, live_shop, site):
    page, order = win(**PHONE)
    live_shop.checkout("ann", order["id"], provider="alipay").raise_for_status()
    page.get_by_role("button", name="Pay with Stripe").click()
    expect(page.locator(".lapse")).to_contain_text("a new one opens when it lapses")
    expect(page.locator(".lapse-time")).to_have_text(re.compile(r"It lapses in 00:0[23]:\d\d"))
    timer, bar = (page.locator(each).bounding_box() for each in (".lapse-time", ".bar"))
    assert timer["y"] + timer["height"] <= bar["y"]
    page.get_by_role("button", name="Stop waiting").click()
    expect(page.locator(".lapse")).to_be_hidden()
    page.click(".cancel")
    lapse_soon(site, order)
    page.click(".give-up")
    expect(page.locator(".order .status")).to_have_text("Cancelled")


def test_the_client_waits_for_an_alipay_link_too(win, live_shop, site):
    page, order = win()
    live_shop.checkout("ann", order["id"], provider="alipay").raise_for_status()
    script = """async ([id, token]) => {
        const { SeckillClient } = await import("/static/seckill/client.js");
        const [waits, answers] = [[], [{ code: "checkout_still_open" }]];
        const init = { status: 409, headers: { "Retry-After": "1" } };
        const refusingOnce = (...call) =>
            answers.length ? Response.json(answers.pop(), init) : fetch(...call);
        const client = new SeckillClient({ token, fetch: refusingOnce });
        const cancelled = await client.cancel(id, { onWait: (seconds) => waits.push(seconds) });
        return [waits[0], cancelled.status, (await client.refreshCheckout(id)).status];
    }"""
    lapse_soon(site, order)
    token = live_shop.as_buyer("ann")["Authorization"].split()[1]
    assert page.evaluate(script, [order["id"], token]) == [1, "cancelled", "cancelled"]


def test_inside_wechat_the_page_says_beforehand_to_open_it_outside(win):
    page, _ = win(**PHONE | {"user_agent": f"{PHONE['user_agent']} MicroMessenger/8.0.50"})
    expect(page.locator("#inside-wechat")).to_contain_text("Before you buy")
    expect(page.locator(".order .inside-wechat")).to_be_visible()
    expect(page.locator(".provider:visible")).to_have_text(["Pay with Stripe"])
    page, _ = win(**PHONE)
    expect(page.locator("#inside-wechat")).to_be_hidden()
    expect(page.locator(".provider:visible")).to_have_count(3)
