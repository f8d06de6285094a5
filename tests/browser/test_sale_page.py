import re
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from inventory.live.keys import sale_key
from inventory.redis.topology import connect
from loadtests.shop import wait_for

PURCHASES = re.compile(r"/purchases(\?.*)?$")


def expect_one_order(page, live_shop, sale):
    expect(page.locator(".order .deadline")).to_contain_text("Pay within 00:1")
    (order,) = live_shop.orders(sale)
    expect(page.locator(".order-id")).to_have_text(order["id"])
    assert live_shop.sale(sale)["remaining"] in (4, 5)
    return order


@pytest.mark.parametrize("entry", ["open", "ticket"])
def test_a_guest_buys_and_pays(page, live_shop, visit, entry):
    sale = visit(entry=entry)
    page.click("#buy")
    order = expect_one_order(page, live_shop, sale)
    checkout = f"https://shop.example/checkout?order={order['id']}"
    expect(page.get_by_role("link", name="Go to checkout")).to_have_attribute("href", checkout)
    page.get_by_role("button", name="Pay (sandbox)").click()
    expect(page.locator(".order .status")).to_have_text("Paid")
    expect(page.locator("#remaining")).to_have_text("4 of 5 left")


def test_a_buyer_whose_size_is_gone_keeps_their_place_and_chooses_another(page, live_shop, visit):
    sale = visit({"S": 0, "L": 5}, entry="queue")
    expect(page.locator("#variants label")).to_have_text(["S Sold out", "L 5 left"])
    page.click("#buy")
    expect(page.locator("#message")).to_have_text("Choose one first.")
    page.check("[value=S]")
    page.click("#buy")
    expect(page.locator("#message")).to_contain_text("You keep your place")
    page.check("[value=L]")
    page.click("#buy")
    assert expect_one_order(page, live_shop, sale)["sku"] == "L"


def test_a_captcha_is_solved_at_the_second_try(page, live_shop, visit, demo_stack):
    sale, redis = visit(entry="captcha"), connect(demo_stack.settings["REDIS_URL"])
    page.click("#buy")
    page.get_by_label("What is the sum?").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("That was not right")
    assert page.locator("#captcha-image").evaluate(
        "image => image.decode().then(() => image.naturalWidth)"
    )
    (challenge,) = redis.keys(sale_key(sale, "challenge:*"))
    page.get_by_label("What is the sum?").fill(f" {int(redis.get(challenge))} ")
    page.keyboard.press("Enter")
    expect_one_order(page, live_shop, sale)


def test_a_buyer_joins_early_reloads_and_is_let_in(page, live_shop, visit):
    sale = visit(entry="queue", starts_in_s=8)
    page.click("#buy")
    expect(page.locator("#message")).to_contain_text("Places are drawn")
    page.reload()
    expect_one_order(page, live_shop, sale)


def test_a_double_click_buys_once(page, live_shop, visit):
    held = []
    page.route(PURCHASES, lambda route: held.append(route))
    sale = visit(per_buyer_limit=5)
    page.dblclick("#buy")
    expect(page.locator("#message")).to_have_text("Buying…")
    expect(page.locator("#buy")).to_be_disabled()
    wait_for(lambda: page.wait_for_timeout(200) or held)
    (only,) = held
    only.continue_()
    expect_one_order(page, live_shop, sale)


def test_a_reload_in_mid_purchase_finishes_that_purchase(page, live_shop, visit):
    sent = []
    page.route(PURCHASES, lambda route: sent.append(route.fetch().status), times=1)
    sale = visit(per_buyer_limit=5, entry="ticket")
    page.click("#buy")
    assert wait_for(lambda: page.wait_for_timeout(50) or sent) == [202]
    page.reload()
    expect_one_order(page, live_shop, sale)


def test_a_lost_reply_and_a_503_are_retried_with_the_same_key(page, live_shop, visit):
    keys = []

    def sabotage(route):
        keys.append(route.request.headers["idempotency-key"])
        if len(keys) == 1:
            route.fetch()
            route.abort("connectionreset")
        elif len(keys) == 2:
            route.fulfill(status=503, json={"code": "unavailable"}, headers={"Retry-After": "1"})
        else:
            route.continue_()

    page.route(PURCHASES, sabotage)
    page.route("**/orders?*", lambda route: route.fulfill(json={"results": []}))
    sale = visit(per_buyer_limit=5)
    page.click("#buy")
    expect(page.locator("#message")).to_contain_text("you will not buy twice")
    expect_one_order(page, live_shop, sale)
    assert keys == [keys[0]] * 3


def test_a_key_whose_purchase_failed_is_not_sent_again(page, live_shop, visit):
    """Such is the result of a claim that could not be stored, and that an operator gave up."""
    keys = []

    def accept_the_first(route):
        keys.append(route.request.headers["idempotency-key"])
        if len(keys) == 1:
            route.fulfill(status=202, json={"order_id": "1", "state": "queued"})
        else:
            route.continue_()

    failed = {"order_id": "1", "state": "failed", "code": "rejected"}
    page.route(PURCHASES, accept_the_first)
    page.route("**/purchases/1", lambda route: route.fulfill(json=failed))
    sale = visit()
    page.click("#buy")
    expect(page.locator("#message")).to_contain_text("could not be stored")
    page.click("#buy")
    expect_one_order(page, live_shop, sale)
    assert len(set(keys)) == 2


def test_a_shops_buyer_buys_and_cancels_by_keyboard_on_a_phone(page, live_shop):
    token, urls = live_shop.as_buyer("shop-user-7")["Authorization"].split()[1], []
    page.on("request", lambda request: urls.append(request.url.partition("#")[0]))
    page.set_viewport_size({"width": 320, "height": 640})
    sale = live_shop.create_sale(5)
    page.goto(f"/sales/{sale}/#token={token}")
    expect(page.locator("#buy")).to_be_enabled()
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert expect_one_order(page, live_shop, sale)["buyer"] == "shop-user-7"
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".order .status")).to_have_text("Cancelled")
    expect(page.locator(".order")).to_be_focused()
    assert not any(token in url for url in [page.url, *urls])


def test_a_refusal_is_explained_in_the_buyers_language(page, live_shop, visit):
    held = []
    page.route(PURCHASES, lambda route: held.append(route))
    sale = visit(1)
    page.get_by_role("button", name="中文").click()
    page.get_by_role("button", name="立即抢购").click()
    wait_for(lambda: page.wait_for_timeout(50) or held)
    wait_for(lambda: live_shop.buy(sale, "quicker", "k").status_code == 202)
    held[0].continue_()
    expect(page.locator("#message")).to_contain_text("已售罄")
    shown = page.inner_text("body").replace("Mechanical keyboard", "")
    assert set(re.findall("[A-Za-z]+", shown)) == {"Seckill", "English"}


def test_markup_in_goods_stays_text(page, live_shop, visit):
    name = '<img src=x onerror="throw 1"></script>{time}'
    goods = live_shop.operate("POST", "goods", {"name": name, "description": name}).json()["id"]
    visit(goods=goods)
    expect(page.locator("#buy")).to_be_enabled()
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator(".description")).to_have_text(name)
    wait_for(lambda: page.goto("/") and page.get_by_role("heading", name=name).count(), every=0.3)


def test_the_countdown_ignores_a_clock_that_is_ten_minutes_fast(page, visit):
    page.clock.set_system_time(datetime.now(UTC) + timedelta(minutes=10))
    visit(starts_in_s=330)
    assert page.evaluate("Date.now()") / 1000 > time.time() + 500
    expect(page.locator("#countdown")).to_contain_text("00:05:")
    expect(page.locator("#buy")).to_be_disabled()


@pytest.mark.parametrize("entry", ["open", "queue"])
def test_a_shops_own_page_imports_the_client_and_buys(page, live_shop, demo_stack, tmp_path, entry):
    sale = live_shop.create_sale(1, entry=entry)
    token = live_shop.as_buyer("a")["Authorization"].split()[1]
    guide = (Path(__file__).parents[2] / "docs/integration.md").read_text()
    example = re.search(r"```js\n(.*?)```", guide, re.DOTALL)[1]
    example = example.replace("https://seckill.example", demo_stack.url).replace("(7)", f"({sale})")
    given = f"const token = '{token}', onProgress = () => {{}}, solveCaptcha = null;"
    given += "const sku = undefined, price = '9.90', reference = 'cart-1';"
    shown = "document.title = order.status;"
    (tmp_path / "index.html").write_text(f'<script type="module">{given}{example}{shown}</script>')
    origin = urlsplit(demo_stack.settings["SECKILL_CORS_ORIGINS"])
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", origin.port), files) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            page.goto(origin.geturl())
            expect(page).to_have_title("pending_payment")
            assert live_shop.orders(sale)[0]["reference"] == "cart-1"
        finally:
            server.shutdown()


def test_the_client_keeps_its_key_over_a_lost_answer_and_reports_progress(page, live_shop, visit):
    sale = visit(buyer="ann", entry="ticket", per_buyer_limit=2)
    page.route(PURCHASES, lambda route: (route.fetch(), route.abort()), times=1)
    steps, unfinished, code = page.evaluate(
        """async (id) => {
          const { SeckillClient, Refusal } = await import("/static/seckill/client.js");
          const client = new SeckillClient({ token: localStorage["seckill:token"] });
          const [sale, steps] = [await client.sale(id), []];
          const onProgress = (step) => steps.push([step, client.unfinished(id)]);
          await client.buy(sale, { onProgress });
          const error = await client.buy(sale, { quantity: 2 }).catch((error) => error);
          return [steps, client.unfinished(id), error instanceof Refusal && error.code];
        }""",
        sale,
    )
    assert steps == [["buying", 1], ["retrying", 1], ["queued", 1]]
    assert (unfinished, code, len(live_shop.orders(sale))) == (0, "limit_reached", 1)


def test_the_client_stops_waiting_when_its_buyer_leaves_on_another_device(page, visit):
    page.clock.install()
    sale = visit(buyer="ann", entry="queue", starts_in_s=600)
    page.evaluate(
        """async (id) => {
          const { SeckillClient } = await import("/static/seckill/client.js");
          const device = () => new SeckillClient({ token: localStorage["seckill:token"] });
          const [here, there, sale] = [device(), device(), await device().sale(id)];
          const show = (error) => (document.body.dataset.code = error.code);
          await new Promise((onProgress) => here.buy(sale, { onProgress }).catch(show));
          await there.leaveQueue(id);
        }""",
        sale,
    )
    page.clock.fast_forward("00:30")
    expect(page.locator("body")).to_have_attribute("data-code", "no_place")


def test_money_and_times_are_in_the_readers_format(new_page, live_shop):
    terms = {"price": "1299.50", "list_price": "1500", "currency": "EUR"}
    times = {"starts_at": "2099-03-04T20:00:00Z", "ends_at": "2099-03-05T20:00:00Z"}
    goods = {"name": "Lamp", "picture_url": f"{live_shop.base_url}/no-such-picture.png"}
    goods = live_shop.operate("POST", "goods", goods).json()["id"]
    sale = live_shop.create_sale(1, goods=goods, **terms, **times)
    page = new_page(locale="de-DE", timezone_id="Europe/Berlin")
    page.goto(f"/sales/{sale}/")
    expect(page.locator("#price")).to_have_text("1.299,50 €")
    expect(page.locator("s")).to_have_text("1.500,00 €")
    expect(page.locator("#moment")).to_have_text("04.03.2099, 21:00")
    expect(page.locator(".picture")).to_have_attribute("src", re.compile("^data:image/svg"))


def test_a_visit_asks_only_for_the_page_its_files_the_sale_and_the_orders(page, visit):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(buyer="ann")
    expect(page.locator("#buy")).to_be_enabled()
    urls = [url for url in asked if url.startswith("http")]
    files = [url.rpartition("/")[2] for url in urls if "/static/" in url]
    assert sorted(files) == ["sale.min.js", "shop.css"]
    assert len({url for url in urls if "/static/" not in url}) == 3
