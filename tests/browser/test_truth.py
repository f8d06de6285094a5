"""The sale page when things go wrong, or change under it."""

import re
from datetime import UTC, datetime, timedelta

import jwt
import pytest
from playwright.sync_api import expect

from inventory.live.keys import sale_key
from inventory.live.public_sale import draw_number
from inventory.redis.topology import connect
from loadtests.shop import wait_for
from tests.support import stored, win_soon

ORDERS = re.compile(r"/api/v1/orders\?")
PURCHASES = re.compile(r"/purchases(\?.*)?$")
PHONE = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}


def says(page, text):
    expect(page.locator("#message")).to_contain_text(text)


def shows(page, status):
    expect(page.locator(".order .status")).to_contain_text(status)


def change(shop, sale, **settings):
    shop.operate("PATCH", f"sales/{sale}", settings).raise_for_status()


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def test_five_taps_make_one_order_and_a_second_one_must_be_asked_for(new_page, live_shop):
    sale, page = live_shop.create_sale(5, per_buyer_limit=2), new_page(**PHONE)
    page.goto(f"/sales/{sale}/")
    expect(page.locator("#buy")).to_be_enabled()
    box = page.locator("#buy").bounding_box()

    def tap_five_times():
        for _ in range(5):
            page.touchscreen.tap(box["x"] + 200, box["y"] + 20)
            page.wait_for_timeout(200)

    tap_five_times()
    says(page, "You got it")
    tap_five_times()
    assert page.locator("#buy").bounding_box() == box
    assert [order["status"] for order in live_shop.orders(sale)] == ["pending_payment"]
    for part in ("#message", ".order .deadline"):
        expect(page.locator(part)).to_be_in_viewport()
    page.tap("#more")
    page.tap("#buy")
    expect(page.locator("#limit-note")).to_contain_text("as many as one buyer may have")
    assert len(live_shop.orders(sale)) == 2


@pytest.mark.parametrize(
    ("window_s", "status", "late"),
    [(900, "Awaiting payment", ORDERS), (1, "Expired", ORDERS), (1, "Expired", PURCHASES)],
)
def test_a_lost_answer_and_five_minutes_offline(page, live_shop, visit, window_s, status, late):
    def lose_the_answer(route):
        route.fetch()
        page.context.set_offline(True)
        route.abort()

    page.clock.install()
    page.route(PURCHASES, lose_the_answer, times=1)
    sale = visit(2, "ann", per_buyer_limit=3, payment_window_seconds=window_s)
    page.click("#buy")
    says(page, "you will not buy twice")
    page.clock.fast_forward("05:00")
    says(page, "If it won, its order will show here")
    expect(page.locator("#trouble")).to_contain_text("may be out of date")
    page.fill("#quantity", "2")
    page.click("#buy")
    wait_for(
        lambda: [o for o in live_shop.orders(sale) if window_s > 1 or o["status"] == "expired"]
    )
    page.route(late, lambda route: route.abort())  # Two requests race, and either may win.
    page.context.set_offline(False)
    if late == ORDERS:
        says(page, "Fetching its order")
        page.unroute(late)
    shows(page, status)
    says(page, "You got it!" if window_s > 1 else "nothing new was bought")
    assert [order["quantity"] for order in live_shop.orders(sale)] == [1]


def test_no_sentence_outlives_its_fact(page, live_shop, visit):
    sale = visit(1)
    order = stored(live_shop, "first", win_soon(live_shop, sale, "first"))
    for sentence, cause, cure in (
        ("Sold out", lambda: None, lambda: live_shop.cancel("first", order["id"])),
        (
            "paused",
            lambda: live_shop.operate("POST", f"sales/{sale}/pause"),
            lambda: live_shop.operate("POST", f"sales/{sale}/resume"),
        ),
        (
            "ended",
            lambda: change(live_shop, sale, ends_at=in_seconds(0)),
            lambda: change(
                live_shop, sale, ends_at=in_seconds(600), title="New", per_buyer_limit=4
            ),
        ),
    ):
        cause()
        says(page, sentence)
        expect(page.locator("#buy")).to_be_disabled()
        cure()
        expect(page.locator("#buy")).to_be_enabled()
        assert page.inner_text("#message") == ""
    assert (page.inner_text("h1"), page.inner_text("#limit")) == ("New", "Limit 4 per buyer")


def test_a_guest_who_comes_back_is_the_same_buyer_and_is_asked_first(page, live_shop, visit):
    sale = visit(entry="queue", starts_in_s=600, per_buyer_limit=3)
    page.fill("#quantity", "3")
    page.click("#buy")
    says(page, "Places are drawn")
    later = page.context.new_page()
    page.close()
    change(live_shop, sale, starts_at=in_seconds(0))
    later.goto(f"/sales/{sale}/")
    says(later, "You have a place")
    assert live_shop.sale(sale)["remaining"] == 5
    expect(later.locator("#quantity")).to_have_value("1")
    later.click("#buy")
    shows(later, "Awaiting payment")
    second = later.context.new_page()
    second.goto(f"/sales/{sale}/")
    expect(second.locator(".order .total")).to_contain_text("Quantity 1")
    expect(second.locator("#buy")).to_be_disabled()


def test_signing_in_buys_nothing_and_shows_only_ones_own_orders(page, live_shop, link, demo_stack):
    sale = live_shop.create_sale(2)
    stored(live_shop, "ann", win_soon(live_shop, sale, "ann"))
    page.goto(link(sale, "ann"))
    shows(page, "Awaiting payment")
    page.goto("/#" + link(sale, "bob").partition("#")[2])
    page.go_back()
    expect(page.locator("#buyer")).to_have_text("bob")
    expect(page.locator(".order")).to_have_count(0)
    claims = {"sub": "bob", "aud": "seckill", "exp": 1}
    expired = jwt.encode(claims, demo_stack.settings["SECKILL_JWT_SECRET"])
    page.goto(f"/sales/{sale}/#token={expired}")
    says(page, "Your sign-in has expired")
    page.click("#sign-in")
    expect(page.locator("#buyer")).to_have_text("Guest")
    page.click("#sign-out")
    page.reload()
    expect(page.locator("#sign-in")).to_be_visible()
    assert live_shop.sale(sale)["remaining"] == 1


def serve_as_outside_a_demo(page, sign_in_url=None):
    def edit(route):
        response = route.fetch()
        text = response.text().replace('"hasGuests": true', '"hasGuests": false')
        if sign_in_url:
            text = text.replace('"signInUrl": null', f'"signInUrl": "{sign_in_url}"')
        route.fulfill(response=response, body=text)

    page.route(re.compile(r"(?<!v1)/sales/\d+/$"), edit)


def test_a_user_signs_in_with_a_password(page, live_shop, visit, demo_stack):
    serve_as_outside_a_demo(page)
    sale = visit()
    page.get_by_role("button", name="Sign in to buy").click()
    page.get_by_label("Username").fill("admin")
    for password, message in (("wrong", "is wrong"), (demo_stack.settings["ADMIN_PASSWORD"], "")):
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        says(page, message)
    expect(page.locator("#buyer")).to_have_text("admin")
    expect(page.get_by_role("button", name="Buy now")).to_be_enabled()
    assert live_shop.sale(sale)["remaining"] == 5


def test_the_shops_sign_in_is_told_where_to_return(page, visit, demo_stack):
    serve_as_outside_a_demo(page, "/healthz?next={return_to}")
    sale = visit()
    page.click("#sign-in")
    expect(page).to_have_url(re.compile(rf"/healthz\?next=http%3A%2F%2F.*%2Fsales%2F{sale}%2F$"))


def test_two_devices_wait_win_once_and_both_see_the_end(new_page, live_shop, link):
    sale = live_shop.create_sale(5, entry="queue", starts_in_s=600, per_buyer_limit=3)
    devices = [new_page(), new_page()]
    for page in devices:
        page.goto(link(sale, "ann"))
        page.click("#buy")
        says(page, "Places are drawn")
    change(live_shop, sale, starts_at=in_seconds(0))
    for page in devices:
        shows(page, "Awaiting payment")
    devices[0].click(".cancel")
    devices[0].click(".give-up")
    for page in devices:
        shows(page, "Cancelled")
        assert page.inner_text("#message") == ""
    assert len(live_shop.orders(sale)) == 1


def test_a_waiter_follows_the_timetable_checks_the_draw_and_gets_what_shows(page, live_shop, visit):
    sale = visit(buyer="安娜", entry="queue", starts_in_s=600, per_buyer_limit=3)
    page.fill("#quantity", "3")
    page.click("#buy")
    says(page, "Places are drawn")
    page.click("#leave")
    expect(page.locator("#leave-question")).to_contain_text("your chance is the same")
    expect(page.get_by_role("button", name="Keep my place")).to_be_focused()
    page.keyboard.press("Enter")  # The keyboard starts at the answer that keeps the place.
    says(page, "Places are drawn")
    page.click("#leave")
    page.click("#yes-leave")
    expect(page.locator("#leave")).to_be_hidden()
    page.click("#buy")
    says(page, "Places are drawn")
    page.fill("#quantity", "2")
    page.click("#buy")
    live_shop.operate("POST", f"sales/{sale}/pause")
    change(live_shop, sale, starts_at=in_seconds(0))
    says(page, "paused. You keep your place")
    page.click("summary")
    expect(page.locator("#draw-verdict")).to_contain_text("the seed and your number are right")
    seed = live_shop.sale(sale)["seed"]
    shown = [page.inner_text(part) for part in ("#seed", "#draw-buyer", "#draw-number")]
    assert shown == [seed, "安娜", str(draw_number(seed, "安娜"))]
    change(live_shop, sale, starts_at=in_seconds(600))
    says(page, "The start has been moved")
    expect(page.locator("#draw-is-open")).to_be_hidden()
    live_shop.operate("POST", f"sales/{sale}/resume")
    change(live_shop, sale, starts_at=in_seconds(0))
    expect(page.locator(".order .total")).to_contain_text("Quantity 2")


def test_an_old_captcha_is_replaced_and_another_can_be_asked_for(page, visit, demo_stack):
    page.clock.install()
    sale, redis = visit(entry="captcha"), connect(demo_stack.settings["REDIS_URL"])
    page.click("#buy")
    page.get_by_role("button", name="Another sum").click()
    wait_for(lambda: len(redis.keys(sale_key(sale, "challenge:*"))) == 2)
    page.get_by_label("What is the sum?").fill("1")
    page.route("**/api/v1/sales/*", lambda route: route.abort())  # It would put the clock right.
    page.clock.fast_forward("02:00")
    page.keyboard.press("Enter")
    says(page, "That sum had expired")


def test_a_stalled_shop_and_a_cancel_that_did_not_happen_are_named(page, live_shop, visit):
    sale = visit(buyer="ann")
    page.click("#buy")
    page.click(".cancel")
    page.route("**/api/**", lambda route: route.fulfill(status=503, json={"code": "unavailable"}))
    page.click(".give-up")
    expect(page.locator(".order .failure")).to_contain_text("may not be cancelled")
    expect(page.locator("#trouble")).to_contain_text("No answer from the shop")
    page.unroute("**/api/**")
    live_shop.pay(live_shop.orders(sale)[0], amount="1.00")
    shows(page, "The shop owes you a refund")
    expect(page.locator("#trouble")).to_be_empty()


def test_a_hidden_tab_rests_and_catches_up_as_it_wakes(page, live_shop, visit):
    def set_hidden(hidden):
        page.evaluate(
            """(value) => {
              Object.defineProperty(document, "hidden", { value, configurable: true });
              document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
            }""",
            hidden,
        )

    page.clock.install()
    sale, asked = visit(buyer="ann"), []
    expect(page.locator("#buy")).to_be_enabled()
    set_hidden(True)
    stored(live_shop, "ann", win_soon(live_shop, sale, "ann"))
    page.wait_for_load_state("networkidle")
    page.on("request", lambda request: asked.append(request.url))
    page.clock.run_for(10_000)
    assert asked == []
    set_hidden(False)
    shows(page, "Awaiting payment")
