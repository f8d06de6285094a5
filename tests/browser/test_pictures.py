import io

import pytest
from PIL import Image, ImageChops
from playwright.sync_api import expect

from seckill.features.pictures.tests.files import plain, saved, upload

PHONE = {"viewport": {"width": 390, "height": 664}, "is_mobile": True, "has_touch": True}


def framed(size):
    """A blue picture in a green frame, which any cropping would cut."""
    picture, edge = Image.new("RGB", size, "lime"), max(size) // 20
    picture.paste("blue", (edge, edge, size[0] - edge, size[1] - edge))
    return saved(picture)


def box_of(channel):
    return channel.point(lambda level: 255 * (level > 200)).getbbox()


@pytest.mark.parametrize("size", [(800, 800), (600, 900), (1500, 500)])
def test_a_phone_shows_the_whole_picture_on_the_page_and_on_a_card(new_page, live_shop, size):
    goods = live_shop.operate("POST", "goods", {"name": "Lamp"}).json()["id"]
    url = upload(live_shop, goods, framed(size)).json()["picture_url"]
    sale, page = live_shop.create_sale(1, goods=goods), new_page(**PHONE)
    for path in ("/", f"/sales/{sale}/"):
        page.goto(path)
        picture = page.locator(f'.picture[src="{url}"]')
        picture.evaluate("image => image.decode()")
        red, green, blue = Image.open(io.BytesIO(picture.screenshot())).convert("RGB").split()
        frame, inside = (box_of(ImageChops.subtract(each, red)) for each in (green, blue))
        assert all(abs(outer - inner) > 4 for outer, inner in zip(frame, inside, strict=True))
        width, height = frame[2] - frame[0], frame[3] - frame[1]
        assert width / height == pytest.approx(size[0] / size[1], rel=0.05)
    expect(page.locator("#countdown")).to_be_visible()
    bottom = page.locator("#countdown").evaluate("part => part.getBoundingClientRect().bottom")
    assert 0 < bottom < page.locator(".bar").bounding_box()["y"]


def test_the_form_holds_back_a_file_that_is_too_large_and_takes_the_next(
    page, demo_stack, tmp_path
):
    def save_with(content):
        (file := tmp_path / f"{len(content)}.png").write_bytes(content)
        page.set_input_files("#id_upload", file)
        page.click("[name=_continue]")

    page.goto("/admin/inventory/goods/add/")
    page.fill("#id_username", "admin")
    page.fill("#id_password", demo_stack.settings["ADMIN_PASSWORD"])
    page.keyboard.press("Enter")
    page.fill("#id_name", "Lamp")
    page.wait_for_load_state()
    save_with(bytes(17 * 2**20))
    refusal = "A picture may have at most 15 MiB."
    expect(page.locator("#id_upload")).to_have_js_property("validationMessage", refusal)
    save_with(plain().ljust(3 * 2**20))
    expect(page.locator(".field-preview img")).to_have_js_property("naturalWidth", 40)
