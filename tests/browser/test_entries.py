"""Raffles, waiting lists and the waiting room's sizes, as a buyer meets them."""

import re

from playwright.sync_api import expect

from loadtests.shop import wait_for
from tests.entries import enter, entry_of, raffle
from tests.support import later, place, stored, win_soon

PHONE = {"viewport": {"width": 390, "height": 664}}


def draw_now(shop, sale):
    shop.operate(
        "PATCH", f"sales/{sale}", {"draw_at": later(seconds=0).isoformat()}
    ).raise_for_status()


def test_a_guest_enters_changes_withdraws_and_wins_while_away(page, live_shop):
    sale = raffle(live_shop, {"S": 1, "L": 1})
    page.goto(f"/sales/{sale}/")
    expect(page.locator("#state")).to_have_text("Taking entries")
    for sku, button in (("S", "Enter the raffle"), ("L", "Change my entry")):
        page.check(f"[value={sku}]")
        page.get_by_role("button", name=button).click()
        expect(page.locator("#entry-terms")).to_have_text(f"{sku} · Quantity 1")
    page.click("#withdraw")
    page.click("#yes-withdraw")
    expect(page.locator("#entry")).to_be_hidden()
    page.click("#buy")
    expect(page.locator("#entry-notes")).to_contain_text("You need not stay")
    page.goto("about:blank")
    draw_now(live_shop, sale)
    wait_for(lambda: live_shop.orders(sale), every=0.2)
    page.goto(f"/sales/{sale}/")
    page.get_by_role("button", name="Pay (sandbox)").click()
    expect(page.locator(".order .status")).to_have_text("Paid")
    assert [(each["sku"], each["source"]) for each in live_shop.orders(sale)] == [("L", "raffle")]


def test_a_buyer_sees_their_position_and_repeats_the_draw(page, live_shop, link):
    sale = raffle(live_shop, 0)
    for buyer in "abcde":
        enter(live_shop, sale, buyer)
    page.goto(link(sale, "c"))
    expect(page.locator("#entry-state")).to_contain_text("You are in the draw")
    draw_now(live_shop, sale)
    position = wait_for(lambda: entry_of(live_shop, sale, "c")["position"], every=0.3)
    expect(page.locator("#entry-state")).to_contain_text(f"number {position} on the waiting list")
    page.click("summary")
    page.click("#repeat")
    expect(page.locator("#draw-verdict")).to_contain_text(f"Yours was drawn as number {position}")
    expect(page.locator("#draw-verdict")).to_contain_text("raffle: 0. It has not won so far.")
    expect(page.locator("#no-beacon")).to_be_visible()

    def swap_two_places(route):
        draw = route.fetch().json()
        first, second = draw["entries"][:2]
        first["place"], second["place"] = second["place"], first["place"]
        route.fulfill(json=draw)

    page.route("**/draw", swap_two_places)
    page.click("#repeat")
    expect(page.locator("#draw-verdict")).to_contain_text("does not match")


def test_a_sold_out_page_offers_the_list_and_then_shows_the_order(new_page, live_shop, link):
    sale, page = live_shop.create_sale(1, waiting_list=True), new_page(**PHONE, locale="zh-CN")
    order = stored(live_shop, "first", win_soon(live_shop, sale, "first"))
    page.goto(link(sale, "ann"))
    expect(page.locator("#wait")).to_be_in_viewport()
    page.click("#wait")
    expect(page.locator("#entry-state")).to_contain_text("第 1 位")
    live_shop.cancel("first", order["id"])
    expect(page.locator(".order .status")).to_have_text("待支付")
    expect(page.locator("#entry")).to_be_hidden()


def test_the_room_says_to_stay_and_tells_of_a_missed_turn(page, live_shop, link):
    sale = live_shop.create_sale({"S": 1, "L": 0}, entry="queue", waiting_list=True)
    page.goto(link(sale))
    expect(page.locator("#stay")).to_contain_text("Keep this page open")
    wait_for(lambda: place(live_shop, sale, "ann", sku="S").get("purchase_url"), every=0.3)
    wait_for(lambda: place(live_shop, sale, "bob", sku="S").get("purchase_url"), every=1)
    page.goto(link(sale, "ann"))
    expect(page.locator("#missed")).to_contain_text("You missed a turn")
    expect(page.locator("[value=S]")).to_be_checked()
    page.check("[value=L]")
    expect(page.get_by_role("button", name="Join the waiting list")).to_be_visible()
    leave, check = (page.locator(part).bounding_box() for part in ("#leave", "summary"))
    assert check["y"] - leave["y"] - leave["height"] > 80


def test_behind_a_room_the_page_sends_its_buyer_to_the_list(new_page, live_shop, link):
    terms = {"entry": "queue", "waiting_list": True, "per_buyer_limit": 2}
    sale, page = live_shop.create_sale({"S": 0, "L": 2}, **terms), new_page(**PHONE)
    page.goto(link(sale, "ann"))
    page.check("[value=S]")
    page.fill("#quantity", "2")
    page.click("#buy")
    expect(page.locator("#message")).to_contain_text("so join it. Your place here counts there.")
    page.get_by_role("button", name="Join the waiting list · Up to 2").click()
    expect(page.locator("#entry")).to_contain_text(re.compile("Up to 2.*not stay.*move back", re.S))
    expect(page.locator("#stay")).to_be_hidden()
    page.check("[value=L]")
    page.click("#buy")
    expect(page.locator("#message")).to_have_text("You got it!")
    expect(page.locator("#entry-state")).to_contain_text("since you can buy no more")


def test_a_postponed_draw_and_one_that_never_came_are_named(page, live_shop, link):
    sale = raffle(live_shop, 1)
    enter(live_shop, sale, "ann")
    live_shop.operate("POST", f"sales/{sale}/pause")
    draw_now(live_shop, sale)
    page.goto(link(sale, "ann"))
    expect(page.locator("#entry-state")).to_contain_text("postponed while the sale is paused")
    live_shop.operate("POST", f"sales/{sale}/end").raise_for_status()
    expect(page.locator("#entry-state")).to_contain_text("no draw took place")
    expect(page.locator("#buy")).to_have_text("Ended")


def test_a_loser_is_told_of_the_draw_and_changes_to_a_free_size(new_page, live_shop, link):
    sale, page = raffle(live_shop, {"M": 0, "L": 1}), new_page(**PHONE)
    enter(live_shop, sale, "ann", sku="M")
    draw_now(live_shop, sale)
    page.goto(link(sale, "ann"))
    expect(page.locator("#entry-state")).to_contain_text("has taken place, and you have not won")
    expect(page.locator("#entry-state")).to_have_attribute("data-tone", "plain")
    expect(page.locator("#entry-notes")).to_contain_text("You may change your choice")
    page.check("[value=L]")
    page.get_by_role("button", name="Change my entry").click()
    expect(page.locator(".order .total")).to_contain_text("L · Quantity 1")


def test_a_turn_shows_although_fewer_are_left_than_wanted(page, live_shop, visit):
    sale = visit(1, "ann", entry="queue", per_buyer_limit=3)
    page.fill("#quantity", "2")
    page.click("#buy")
    expect(page.locator("#message")).to_contain_text("s more. Enter a quantity from 1 to 1.")
    page.fill("#quantity", "1")
    page.click("#buy")
    expect(page.locator(".order .total")).to_contain_text("Quantity 1")
    assert len(live_shop.orders(sale)) == 1


def test_the_client_enters_and_withdraws_and_gives_up_on_a_size_that_is_gone(
    page, live_shop, visit
):
    sale = visit({"S": 0, "L": 1}, "ann", entry="queue", waiting_list=True)
    told = page.evaluate(
        """async (id) => {
          const { SeckillClient } = await import("/static/seckill/client.js");
          const client = new SeckillClient({ token: localStorage["seckill:token"] });
          const sale = await client.sale(id);
          const { code } = await client.buy(sale, { sku: "s" }).catch((error) => error);
          const [entered, read] = [await client.enter(id, { sku: "S" }), await client.entry(id)];
          if (!(await client.entries()).some((each) => each.id === read.id)) return "unlisted";
          await client.withdraw(id);
          const order = await client.buy(sale, { sku: "L" });
          return [code, read.position, read.id === entered.id, await client.entry(id), order.sku];
        }""",
        sale,
    )
    assert told == ["sold_out", 1, True, None, "L"]
