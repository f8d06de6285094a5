"""A buyer who cannot see the captcha hears one, on the page and through the client."""

import re

import pytest
from playwright.sync_api import expect

from inventory.live.keys import sale_key
from inventory.redis.topology import connect


@pytest.fixture
def solution(demo_stack):
    redis = connect(demo_stack.settings["REDIS_URL"])

    def of_the_newest_challenge(sale):
        return redis.get(max(redis.keys(sale_key(sale, "challenge:*")), key=redis.pttl)).decode()

    return of_the_newest_challenge


def test_a_buyer_hears_the_captcha_and_passes_it_by_keyboard(page, visit, solution):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    sale, play = visit(buyer="ann", entry="captcha"), page.get_by_role("button", name="Play the")
    page.click("#buy")
    field = page.get_by_role("textbox", name="What is the sum?", exact=True)
    expect(field).to_be_focused()
    expect(field).to_have_accessible_description(re.compile("Listen instead"))
    press("Tab", "Tab", "Enter")
    expect(play).to_be_focused()
    expect(page.locator("#captcha-image")).to_be_hidden()
    press("Enter", "Tab")
    expect(page.locator("#captcha-audio")).not_to_have_js_property("currentTime", 0)
    expect(page.get_by_role("textbox", name="Which digits did you hear?")).to_be_focused()
    press("0", "Enter")
    expect(page.locator("#message")).to_have_text("That was not right. Here are other digits.")
    expect(play).to_be_focused()
    press("Tab", *solution(sale), "Enter")
    expect(page.locator(".order .status")).to_have_text("Awaiting payment")


def test_the_client_changes_to_a_sound_when_it_is_asked_to(page, visit, solution):
    sale = visit(buyer="ann", entry="captcha")
    page.expose_function("solution", lambda: solution(sale))
    told = page.evaluate(
        """async (id) => {
          const { SeckillClient } = await import("/static/seckill/client.js");
          const [client, told] = [new SeckillClient({ token: localStorage["seckill:token"] }), []];
          function solveCaptcha(url, wasWrong, kind) {
            told.push(`${kind} ${url.slice(0, 10)}`);
            return kind === "image" ? { kind: "audio" } : solution();
          }
          const order = await client.buy(await client.sale(id), { solveCaptcha });
          return [...told, order.status];
        }""",
        sale,
    )
    assert told == ["image data:image", "audio data:audio", "pending_payment"]
