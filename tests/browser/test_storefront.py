"""The pages under a shop's own name, style, language and sign-in, outside demo mode."""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
from playwright.sync_api import expect

from loadtests.shop import Shop, throwaway_stack, wait_for
from tests.support import later, place, stored, win, win_soon

NAME = "Tea & <Co>"
PHONE = {"viewport": {"width": 360, "height": 560}}
GERMAN = """msgid "Buy now"
msgstr "Jetzt günstig kaufen"

msgid "{remaining} of {stock} left"
msgstr "Noch {remaining} von {stock}"
"""


class ShopsSite(ThreadingHTTPServer):
    """Serves the style sheet, and a sign-in that sends the buyer straight back with a token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.sign_ins, self.next_token = f"http://127.0.0.1:{self.server_port}", 0, None
        self.status = 200


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(self.server.status)
        self.end_headers()

    def do_GET(self):
        back = parse_qs(urlsplit(self.path).query).get("next")
        self.send_response(302 if back else 200)
        self.send_header("Content-Type", "text/css")
        if back:
            self.server.sign_ins += 1
            self.send_header("Location", f"{back[0]}#token={self.server.next_token()}")
        self.end_headers()
        self.wfile.write(b":root { --accent: rgb(0, 100, 0); --price: #0b6e4f; }")

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def shops_site():
    with ShopsSite() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def branded(shops_site, tmp_path_factory):
    languages = tmp_path_factory.mktemp("languages")
    (languages / "de").mkdir()
    (languages / "de/shop.po").write_text("\ufeff" + GERMAN)
    settings = {
        "SECKILL_BRAND_NAME": NAME,
        "SECKILL_BRAND_LOGO_URL": "/static/seckill/icon.svg",
        "SECKILL_BRAND_CSS_URL": f"{shops_site.url}/our style;v1.css?v=2",
        "SECKILL_LOCALE_PATH": str(languages),
        "SECKILL_SIGN_IN_URL": f"{shops_site.url}/login?next={{return_to}}",
    }
    with throwaway_stack(web=1, workers=1, **settings) as stack:
        yield stack


@pytest.fixture
def site(branded):
    return branded


@pytest.fixture
def live_shop(site):
    with Shop(site.url, site.settings) as client:
        yield client


@pytest.fixture
def token(site, shops_site):
    shops_site.sign_ins = 0

    def lasting(seconds):
        claims = {"sub": "ann", "aud": "seckill", "exp": int(time.time() + seconds)}
        return jwt.encode(claims, site.settings["SECKILL_JWT_SECRET"])

    return lasting


def says(page, text):
    expect(page.locator("#message")).to_contain_text(text)


def test_the_page_has_the_shops_name_style_and_language(new_page, live_shop, link):
    goods = {
        "name": 'A "pot"',
        "description": "Clay",
        "picture_url": f"{live_shop.base_url}/pot.png",
    }
    sale = live_shop.create_sale(5, goods=live_shop.operate("POST", "goods", goods).json()["id"])
    page = new_page(locale="de-AT")
    policy = page.goto(link(sale, "ann")).headers["content-security-policy"]
    expect(page.locator("#buy")).to_contain_text("Jetzt günstig kaufen")
    expect(page.locator("#buy")).to_have_css("background-color", "rgb(0, 100, 0)")
    expect(page.locator("#remaining")).to_have_text("Noch 5 von 5")
    expect(page).to_have_title(f'A "pot" · {NAME}')
    assert (
        "Seckill" in page.inner_text("body"),
        "unsafe" in policy,
        "script-src 'self';" in policy,
    ) == (False, False, True)
    shared = [
        page.get_attribute(f"[property='og:{name}']", "content")
        for name in ("title", "image", "site_name")
    ]
    assert shared == [goods["name"], goods["picture_url"], NAME]
    page.click(".language summary")
    page.get_by_role("button", name="English").click()
    page.get_by_role("button", name="Buy now").click()
    expect(page.locator(".order .where")).to_contain_text(f"Pay at {NAME}")
    page.goto("/")
    assert page.get_attribute("[property='og:image']", "content").startswith(
        str(live_shop.base_url)
    )


def test_a_wait_that_outlasts_three_tokens_keeps_its_place_and_choice(
    page, live_shop, shops_site, token
):
    sale = live_shop.create_sale({"S": 5, "L": 5}, entry="queue", per_buyer_limit=2)
    live_shop.operate("POST", f"sales/{sale}/pause")
    shops_site.next_token = lambda: token(36 if shops_site.sign_ins < 3 else 300)
    page.goto(f"/sales/{sale}/#token={token(23)}")
    page.check("[value=L]")
    page.fill("#quantity", "2")
    page.click("#buy")
    says(page, "You keep your place")
    place(live_shop, sale, "later")
    wait_for(lambda: page.wait_for_timeout(200) or shops_site.sign_ins == 3, 120)
    says(page, "You keep your place")
    assert place(live_shop, sale, "ann", "GET")["position"] == 1
    live_shop.operate("POST", f"sales/{sale}/resume")
    expect(page.locator(".order .total")).to_contain_text("L · Quantity 2")
    assert shops_site.sign_ins == 3


@pytest.mark.parametrize(("is_the_same", "sign_ins"), [(True, 2), (False, 1)])
def test_a_sign_in_that_gives_no_better_token_is_no_loop(
    page, live_shop, shops_site, token, is_the_same, sign_ins
):
    first = token(6)
    shops_site.next_token = lambda: first if is_the_same else token(2)
    page.goto(f"/sales/{live_shop.create_sale(1)}/#token={first}")
    wait_for(lambda: page.wait_for_timeout(200) or shops_site.sign_ins == sign_ins)
    page.wait_for_timeout(2500)
    page.evaluate("dispatchEvent(new Event('focus'))")
    says(page, "Your sign-in has expired")
    assert shops_site.sign_ins == sign_ins


@pytest.mark.parametrize("spoil", [lambda good: "undefined", lambda good: good[:-4] + "AAAA"])
def test_a_bad_token_says_so(page, live_shop, token, spoil):
    page.goto(f"/sales/{live_shop.create_sale(1)}/#token={spoil(token(300))}")
    says(page, "Your sign-in was not accepted")
    page.goto("/#token=undefined")
    expect(page.locator("#notice")).to_contain_text("was not accepted")


def test_the_list_marks_prices_and_presales_and_leads_to_ones_orders(page, live_shop, link):
    variants = [{"sku": "S", "price": "5", "stock": 1}, {"sku": "L", "price": "7", "stock": 1}]
    terms = {"variants": variants, "price": "5", "required_claim": {"name": "a", "value": "b"}}
    presale, bought = (
        live_shop.create_sale({"S": 1}, **terms),
        live_shop.create_sale(2, title="Cup"),
    )
    order = stored(live_shop, "cat", win_soon(live_shop, bought, "cat"))
    page.clock.install()
    page.goto("/#" + link(0, "cat").partition("#")[2])
    card = page.locator(f"[href='/sales/{presale}/']")
    expect(card).to_contain_text(re.compile("Presale.*From CN¥5.00", re.S))
    card.focus()
    live_shop.operate("PATCH", f"sales/{presale}", {"title": "Renamed"})
    wait_for(lambda: page.clock.run_for(15_000) or "Renamed" in card.inner_text(), every=0.5)
    expect(card).to_be_focused()
    page.get_by_role("link", name="Your orders").click()
    page.get_by_role("link", name="Cup").click()
    expect(page.locator(".order-id")).to_have_text(order["id"])
    page.goto("/orders/")
    page.click("#sign-out")
    expect(page.locator("main")).to_have_text(
        re.compile(r"Your orders\s*Sign in to see your orders")
    )


def test_on_a_phone_the_button_has_the_price_and_buying_more_starts_afresh(
    new_page, live_shop, link
):
    variants = [{"sku": "S", "price": "5", "stock": 5}, {"sku": "L", "price": "7", "stock": 2}]
    sale, page = (
        live_shop.create_sale({"S": 1}, variants=variants, price="5", per_buyer_limit=3),
        new_page(**PHONE),
    )
    page.goto(link(sale, "ann"))
    page.check("[value=L]")
    page.fill("#quantity", "2")
    expect(page.locator("#buy-price")).to_have_text("2 × CN¥7.00")
    expect(page.locator("#buy-price")).to_be_in_viewport()
    page.click("#buy")
    expect(page.locator("#remaining")).to_have_text("5 of 7 left")
    page.locator("#more").press("Enter")
    expect(page.locator("[value=S]")).to_be_focused()
    expect(page.locator("#message")).to_be_empty()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_message_about_the_limit_ends_with_a_restock(page, live_shop, link):
    sale = live_shop.create_sale(5)
    order = stored(live_shop, "ann", win_soon(live_shop, sale, "ann"))
    live_shop.pay(order)
    live_shop.operate("POST", f"orders/{order['id']}/refund", {"reason": "-"})
    page.goto(link(sale, "ann"))
    expect(page.locator(".order .status")).to_have_text("Refunded")
    page.click("#buy")
    says(page, "more than one buyer may have")
    restock = {"reason": "-", "restock": True, "quantity": 0}
    live_shop.operate("POST", f"orders/{order['id']}/refund", restock).raise_for_status()
    expect(page.locator("#message")).to_be_empty()


def test_a_click_that_finds_an_order_cancelled_elsewhere_says_so(new_page, live_shop, link):
    sale, (phone, laptop) = live_shop.create_sale(5), (new_page(), new_page())
    laptop.route("**/orders?*", lambda route: route.fulfill(json={"results": []}))
    for page in (laptop, phone):
        page.goto(link(sale, "ann"))
    for part in ("#buy", ".cancel", ".give-up"):
        phone.click(part)
    expect(phone.locator(".order .status")).to_have_text("Cancelled")
    laptop.click("#buy")
    says(laptop, "nothing new was bought")
    laptop.click("#buy")
    says(laptop, "You got it")


def test_a_free_item_says_that_the_buyer_got_it(page, visit):
    visit(buyer="ann", price="0")
    page.click("#buy")
    says(page, "You got it! There is nothing to pay.")
    expect(page.locator(".order .where")).to_be_hidden()


def test_neither_a_reload_nor_waking_flashes_a_false_message(page, visit):
    page.add_init_script(
        """window.said = new Set();
        const read = (id) => said.add(document.getElementById(id)?.textContent);
        const note = () => ["message", "trouble"].forEach(read);
        new MutationObserver(note).observe(document, { subtree: true, childList: true });"""
    )
    page.clock.install()
    visit(buyer="ann", entry="queue", starts_at=later(hours=1).isoformat())
    page.click("#buy")
    says(page, "Places are drawn")
    page.reload()
    says(page, "Places are drawn")
    page.clock.fast_forward("01:00")
    page.wait_for_timeout(1500)
    assert [
        text for text in page.evaluate("[...said]") if re.match("Buying|No answer", text or "")
    ] == []


def test_a_renewal_waits_while_the_page_is_offline_or_the_sign_in_is_down(
    page, live_shop, shops_site, token, monkeypatch
):
    shops_site.next_token = lambda: token(300)
    monkeypatch.setattr(shops_site, "status", 503)
    wait_for(lambda: live_shop.get("/sign-in-status").status_code == 503, every=0.2)
    page.goto(f"/sales/{live_shop.create_sale(1)}/#token={token(40)}")
    expect(page.locator("#trouble")).to_contain_text("sign-in does not answer", timeout=60_000)
    page.context.set_offline(True)
    shops_site.status = 200
    wait_for(lambda: live_shop.get("/sign-in-status").status_code == 200, every=0.2)
    page.wait_for_event("requestfailed", lambda request: "sign-in-status" in request.url)
    expect(page.locator("#name")).to_be_visible()
    assert shops_site.sign_ins == 0
    page.context.set_offline(False)
    wait_for(lambda: page.wait_for_timeout(200) or shops_site.sign_ins == 1, 60)
    expect(page.locator("#sign-out")).to_be_visible()


def test_your_orders_has_dates_and_pay_and_offers_a_sign_in_once_the_token_is_over(
    page, live_shop, link, token
):
    sale = live_shop.create_sale(2, per_buyer_limit=2)
    order = stored(live_shop, "olga", win(live_shop, sale, "olga", quantity=2))
    page.goto(link(sale, "olga"))
    page.get_by_role("link", name="Your orders").click()
    expect(page.locator(".since")).to_contain_text(order["created_at"][:4])
    page.get_by_role("link", name="Pay", exact=True).click()
    expect(page.locator(".order")).to_be_focused()
    page.go_back()
    expect(page.locator(".status")).to_have_text("Awaiting payment")
    live_shop.pay(order)
    refund = {"quantity": 1, "reason": "A dent"}
    live_shop.operate("POST", f"orders/{order['id']}/refund", refund).raise_for_status()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator(".status")).to_contain_text("Paid · A part")
    page.goto(f"/orders/#token={token(-5)}")
    expect(page.locator("#notice")).to_contain_text("Sign in again")
    expect(page.locator("#sign-in")).to_be_visible()
    expect(page.locator("#sign-out")).to_be_hidden()


def test_on_a_phone_the_order_is_clear_of_the_bar_however_late_the_sale_comes(
    new_page, live_shop, link
):
    page, sale, held = new_page(**PHONE), live_shop.create_sale(dict.fromkeys("ABCDEFGHI", 1)), []
    order = stored(live_shop, "ann", win(live_shop, sale, "ann", sku="A"))
    live_shop.pay(order)
    page.route(f"**/api/v1/sales/{sale}", lambda route: held.append(route), times=1)
    page.goto(link(sale, "ann").replace("#", f"?order={order['id']}#"))
    expect(page.locator(".order .status")).to_have_text("Paid")
    held[0].continue_()
    expect(page.locator("#variants label")).to_have_count(9)
    card, bar = (page.locator(each).bounding_box() for each in (".order", ".bar"))
    assert 0 <= card["y"] < card["y"] + card["height"] <= bar["y"]


def test_the_next_buyer_inherits_no_choice(page, live_shop, link):
    sale = live_shop.create_sale({"S": 5, "L": 5})
    page.goto(link(sale, "ann"))
    page.check("[value=L]")
    page.goto(link(sale, "bob"))
    expect(page.locator("#buyer")).to_have_text("bob")
    expect(page.locator("#variants :checked")).to_have_count(0)


def test_a_win_of_an_earlier_try_names_its_size(page, live_shop, link):
    sale = live_shop.create_sale({"S": 5, "L": 5})
    page.goto(link(sale, "ann"))
    page.check("[value=L]")
    stored(live_shop, "ann", win(live_shop, sale, "ann", sku="S"))
    page.evaluate("dispatchEvent(new Event('focus'))")
    says(page, "Your order is for S")


def test_with_storage_blocked_a_buyer_can_still_buy(page, live_shop, link):
    page.add_init_script(
        """for (const name of ["localStorage", "sessionStorage"]) {
          const get = () => { throw new DOMException("", "SecurityError"); };
          Object.defineProperty(window, name, { get });
        }"""
    )
    page.goto(link(live_shop.create_sale(1), "ann"))
    page.click("#buy")
    says(page, "You got it!")


def test_the_language_menu_closes(page):
    page.goto("/")
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.click("h1")):
        page.click(".language summary")
        expect(page.locator(".language div")).to_be_visible()
        close()
        expect(page.locator(".language div")).to_be_hidden()


def test_a_wordmark_stands_for_the_shops_name(page):
    wide = '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="60"/>'
    page.route("**/icon.svg", lambda route: route.fulfill(body=wide, content_type="image/svg+xml"))
    page.goto("/")
    expect(page.locator("header > a > span")).to_have_css("width", "1px")
    expect(page.get_by_role("link", name=NAME)).to_be_visible()


@pytest.mark.parametrize("mode", ["light", "dark"])
@pytest.mark.parametrize("is_branded", [False, True], ids=["plain", "branded"])
def test_axe_finds_nothing_on_any_page(new_page, live_shop, link, node_project, mode, is_branded):
    page, campaign = new_page(color_scheme=mode), live_shop.create_campaign(2)
    if not is_branded:
        page.route("**/*v1.css*", lambda route: route.fulfill(body="", content_type="text/css"))
    sale = live_shop.create_sale({"S": 5, "L": 0}, campaign=campaign, list_price="20.00")
    stored(live_shop, "ann", win(live_shop, sale, "ann", sku="S"))
    pages = {link(sale, "ann"): ".order", "/": "#pending section", "/orders/": "#orders section"}
    for path, shown in (pages | {f"/campaigns/{campaign}/": "#cards li"}).items():
        page.goto(path)
        expect(page.locator(shown).first).to_be_visible()
        page.evaluate((node_project / "node_modules/axe-core/axe.min.js").read_text())
        found = page.evaluate("axe.run({ preload: false })")["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in found] == [], path
