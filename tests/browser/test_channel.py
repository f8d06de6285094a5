"""A buyer finds a campaign, follows its slots, and buys in them."""

import re

from playwright.sync_api import expect

from loadtests.shop import wait_for
from tests.support import later, slot

HOUR = 3600


def test_the_demo_leads_to_a_campaign_with_pictures_tabs_and_reminders(page):
    page.clock.set_system_time(later(days=3))
    page.goto("/")
    page.get_by_role("link", name="Flash sale day").click()
    tabs, cards = page.get_by_role("tab"), page.locator("#cards li")
    expect(tabs).to_have_count(6)
    expect(page.get_by_role("tab", selected=True)).to_contain_text("Live now")
    expect(page.locator("#timing")).to_have_text(re.compile(r"This slot ends in 0[012]:\d\d:\d\d"))
    expect(cards.first.locator("s")).to_have_text("CN¥899.00")
    expect(cards.first.locator("img")).to_have_attribute("src", re.compile(r"\.webp$"))
    expect(cards.first.locator("img")).to_have_js_property("naturalWidth", 600)

    tabs.first.focus()
    for key, index in (("ArrowLeft", 5), ("Home", 0), ("ArrowRight", 1)):
        page.keyboard.press(key)
        expect(tabs.nth(index)).to_be_focused()
        expect(tabs.nth(index)).to_have_attribute("aria-selected", "true")
    expect(cards).to_have_count(5)
    with page.expect_download() as download:
        page.get_by_role("link", name="Remind me: Sports watch").click()
    assert "-slot-1@" in download.value.path().read_text()


def test_the_pages_follow_the_slots_and_the_stock_without_a_reload(page, live_shop, link):
    shop, campaign = live_shop, live_shop.create_campaign(1)
    slots = [slot(-9000, -8000, 0), slot(HOUR, 2 * HOUR, 1), slot(3 * HOUR, 4 * HOUR, 5)]
    sale = shop.create_sale(6, campaign=campaign, slots=slots, title="<b>Kettle</b>")
    times = {"starts_in_s": -60, "draw_at": f"{later(hours=1)}"}
    shop.create_sale(2, campaign=campaign, entry="raffle", **times)
    other = shop.create_sale(2, campaign=campaign, slots=[slot(-30, HOUR, 1), slots[2]])
    page.goto(f"/campaigns/{campaign}/")
    card = page.locator("#cards li")
    expect(card).to_contain_text("1 left")
    assert shop.buy(other, "ann", "k").status_code == 202
    expect(card.locator(".state").first).to_have_text("Sold out")
    expect(card.locator(".track div")).to_have_css("width", "0px")
    card.click()
    expect(page.locator("#message")).to_contain_text("More units come in a later one")
    expect(page.locator("#countdown-label")).to_have_text("Next slot in")
    page.locator("#campaign").click()
    for index, text in ((0, "Ended"), (1, "Enter the raffle"), (3, "<b>Kettle</b>")):
        page.get_by_role("tab").nth(index).click()
        expect(card).to_contain_text(text)

    page.goto(link(sale, "ann"))
    expect(page.locator("#message")).to_have_text("The sale goes on in the next slot.")
    bring_forward = lambda: {"slots": [slots[0], slot(2, 2 * HOUR, 1), slots[2]]}  # noqa: E731
    wait_for(lambda: shop.operate("PATCH", f"sales/{sale}", bring_forward()).is_success)
    page.locator("#buy").click()
    expect(page.locator("#message")).to_contain_text("in the whole campaign")
