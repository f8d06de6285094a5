from playwright.sync_api import expect

PARTS = {"name": "张伟", "phone": "１３８ ００１３ ８０００", "region": "浙江省", "city": "杭州市"}


def fill(page, **parts):
    for name, text in parts.items():
        page.fill(f".address-form [name={name}]", text)


def test_a_winner_gives_an_address_corrects_it_and_only_then_pays(page, visit, live_shop):
    sale = visit(buyer="ann", needs_address=True)
    page.click("#buy")
    expect(page.locator(".address-form")).to_be_visible()
    expect(page.locator(".order .checkout:visible, .order .sandbox:visible")).to_have_count(0)
    path = f"/api/v1/sandbox/orders/{live_shop.orders(sale)[0]['id']}/pay"
    assert (
        live_shop.post(path, headers=live_shop.as_buyer("ann")).json()["code"] == "address_required"
    )
    fill(page, **PARTS)
    page.click(".save-address")
    expect(page.locator("[aria-invalid=true]")).to_be_focused()
    expect(page.get_by_label("Street address")).to_have_attribute("aria-invalid", "true")
    fill(page, line1="文三路 90 号")
    page.click(".save-address")
    expect(page.locator(".order .address")).to_contain_text("13800138000 · China 浙江省 杭州市")

    page.click(".change-address")
    expect(page.locator(".order .sandbox")).to_be_hidden()
    page.select_option(".address-form [name=country]", "GB")
    fill(page, region="", city="London", postal_code="sw1a 2aa", line1="<b>1</b> High Street")
    page.keyboard.press("Enter")
    expect(page.locator(".order .address")).to_contain_text(
        "<b>1</b> High Street, London, SW1A 2AA"
    )
    page.click(".order .sandbox")
    expect(page.locator(".order .status")).to_have_text("Paid")
    expect(page.locator(".change-address")).to_be_hidden()
    assert live_shop.orders(sale)[0]["address"]["country"] == "GB"


def test_your_orders_asks_for_the_address_of_a_free_order(new_page, live_shop, link):
    page = new_page(locale="zh-CN")
    sale = live_shop.create_sale(1, price="0", title="龙井", needs_address=True)
    page.goto(link(sale, "free-of-charge"))
    page.click("#buy")
    expect(page.locator(".order")).to_have_attribute("data-status", "paid")
    live_shop.operate("PATCH", f"sales/{sale}", {"title": "Renamed"}).raise_for_status()
    page.goto("/orders/")
    expect(page.locator("#orders h2")).to_have_text("龙井")
    page.click(".give-address")
    fill(page, **PARTS)
    page.click(".save-address")
    expect(page.locator(".address-form")).to_contain_text("寄送包裹需要这一项。")
    fill(page, line1="文三路 90 号")
    page.click(".save-address")
    expect(page.locator(".address-form")).to_have_count(0)
    page.goto("/orders/")
    expect(page.locator("#orders .address")).to_contain_text("中国 浙江省 杭州市 文三路 90 号")
