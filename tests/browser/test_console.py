from playwright.sync_api import expect


def test_an_operator_in_shanghai_creates_a_sale_and_runs_it(page, live_shop, demo_stack):
    page.goto("/admin/inventory/sale/add/")
    page.fill("#id_username", "admin")
    page.fill("#id_password", demo_stack.settings["ADMIN_PASSWORD"])
    page.keyboard.press("Enter")
    expect(page.locator(".field-starts_at")).to_contain_text("Asia/Shanghai")
    page.select_option("#id_goods", index=1)
    fields = {"variants-0-price": "5", "variants-0-stock": "3"}
    fields |= {"currency": "cny", "starts_at_0": "2020-11-11"}
    fields |= {"starts_at_1": "20:00", "ends_at_0": "2099-01-01", "ends_at_1": "00:00"}
    for name, value in fields.items():
        page.fill(f"#id_{name}", value)
    page.click("[name=_save]")
    expect(page.locator("#state")).to_have_text("Draft")
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#consequences")).to_contain_text("it would open at once")
    page.get_by_role("button", name="Publish anyway").click()
    expect(page.locator("[data-figure=left]")).to_have_text("3")
    sale = int(page.url.split("/")[-3])
    assert live_shop.sale(sale)["starts_at"] == "2020-11-11T12:00:00Z"

    for buyer in "abcde":
        live_shop.buy(sale, buyer, buyer)
    expect(page.locator("[data-figure=awaiting]")).to_have_text("3")
    expect(page.locator("li[data-series=sold_out]")).to_have_attribute("data-total", "2")
    expect(page.locator("#orders rect").first).to_be_visible()
    page.get_by_label("Units").fill("4")
    page.get_by_label("Reason").fill("More arrived")
    page.get_by_role("button", name="Adjust stock").click()
    expect(page.locator("[data-figure=left]")).to_have_text("4")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="End", exact=True).click()
    expect(page.locator("#state")).to_have_text("Ended")
    expect(page.locator("#verdict")).to_have_text("Redis and PostgreSQL agree.")


def test_the_api_page_shows_the_gates_routes(page):
    page.goto("/api/docs")
    expect(page.locator('[data-path="/api/v1/sales/{id}/purchases"]')).to_be_visible()


def open_console(page, demo_stack, sale):
    page.goto(f"/admin/inventory/sale/{sale}/console/")
    page.fill("#id_username", "admin")
    page.fill("#id_password", demo_stack.settings["ADMIN_PASSWORD"])
    page.keyboard.press("Enter")


def test_the_console_follows_a_colleague(new_page, live_shop, demo_stack):
    page = new_page(viewport={"width": 1280, "height": 800})
    sale = live_shop.create_sale({"S": 1, "L": 2}, starts_in_s=600)
    open_console(page, demo_stack, sale)
    for name in ("Pause", "End"):
        expect(page.get_by_role("button", name=name, exact=True)).to_be_in_viewport()
    page.get_by_label("Reason").fill("Half typed")
    live_shop.operate("POST", f"sales/{sale}/pause")
    expect(page.locator("#state")).to_have_text("Coming soon · Paused")
    expect(page.locator("#switches button")).to_have_text(["Resume", "End"])
    live_shop.operate("POST", f"sales/{sale}/resume")
    live_shop.operate("PATCH", f"sales/{sale}", {"title": "New", "starts_at": "2020-01-01T00:00Z"})
    expect(page.locator("#name")).to_contain_text("New")
    expect(page.locator("#terms")).to_contain_text("2020-01-01 08:00:00")
    expect(page.locator("#switches button")).to_have_text(["Pause", "End"])
    expect(page.get_by_label("Reason")).to_have_value("Half typed")
    live_shop.operate("POST", f"sales/{sale}/end")
    expect(page.locator("#report")).to_contain_text("Revenue")
    expect(page.locator("#switches button")).to_have_text(["Hand unsold units back"])


def test_a_stale_form_shows_a_colleagues_change_and_keeps_a_new_row(page, live_shop, demo_stack):
    sale = live_shop.create_sale({"S": 1, "L": 2}, draft=True, starts_in_s=600)
    open_console(page, demo_stack, sale)
    page.get_by_role("link", name="Edit or reschedule").click()
    page.fill("#id_title", "Mine")
    page.fill("#id_starts_at_0", "2020-01-01")
    page.get_by_text("Add another Variant").click()
    for name, text in (("sku", "XL"), ("price", "9.90"), ("stock", "4")):
        page.fill(f"#id_variants-2-{name}", text)
    live_shop.operate("PATCH", f"sales/{sale}", {"title": "Theirs"})
    page.click("[name=_continue]")
    expect(page.locator(".errorlist")).to_contain_text("Title: – → Theirs")
    page.click("[name=_continue]")
    expect(page.locator(".messagelist")).to_contain_text("changed successfully")
    expect(page.locator("#id_starts_at_0")).to_have_value("2020-01-01")
    saved = live_shop.operate("GET", f"sales/{sale}").json()
    stocks = [(each["sku"], each["stock"]) for each in saved["variants"]]
    assert (saved["title"], stocks) == ("Mine", [("S", 1), ("L", 2), ("XL", 4)])


def test_a_new_users_first_permissions_outlast_a_mistake(page, live_shop, demo_stack):
    open_console(page, demo_stack, live_shop.create_sale(1))
    expect(page.locator("#state")).to_have_text("On sale")
    page.goto("/admin/auth/user/add/")
    for name in ("username", "password1", "password2"):
        page.fill(f"#id_{name}", "clerk" if name == "username" else "Kx7-unusual")
    page.click("[name=_save]")
    page.locator("#id_user_permissions_from option").first.dblclick()
    page.fill("#id_email", "no address")
    page.click("[name=_continue]")
    page.locator(".errors #id_email").fill("clerk@example.com")
    page.click("[name=_continue]")
    expect(page.locator(".messagelist")).to_contain_text("changed successfully")
    expect(page.locator("#id_user_permissions_to option")).to_have_count(1)


def test_a_lapsed_login_is_named_and_does_nothing(page, live_shop, demo_stack):
    sale = live_shop.create_sale(1)
    open_console(page, demo_stack, sale)
    expect(page.locator("#state")).to_have_text("On sale")
    page.context.clear_cookies(name="sessionid")
    expect(page.locator("#signed-out")).to_be_visible()
    page.get_by_role("button", name="Pause").click()
    page.fill("#id_username", "admin")
    page.fill("#id_password", demo_stack.settings["ADMIN_PASSWORD"])
    page.keyboard.press("Enter")
    expect(page.locator(".messagelist")).to_contain_text("nothing was done")
    assert live_shop.sale(sale)["state"] == "open"


def test_an_operator_types_slots_and_runs_their_campaign(page, live_shop, demo_stack):
    campaign = live_shop.create_campaign(1)
    running = live_shop.create_sale(5, campaign=campaign)
    open_console(page, demo_stack, running)
    page.get_by_role("link", name="Double Eleven").click()
    page.get_by_role("link", name="Add a sale").click()
    page.select_option("#id_goods", index=1)
    fields = {"variants-0-price": "5", "variants-0-stock": "3", "currency": "usd"}
    for row, hour in enumerate((10, 14, 20)):
        page.get_by_text("Add a slot").click()
        fields |= {f"slots-{row}-{name}_0": "2090-11-11" for name in ("starts_at", "ends_at")}
        fields |= {f"slots-{row}-starts_at_1": f"{hour}点", f"slots-{row}-ends_at_1": f"{hour}:30"}
    for name, value in fields.items():
        page.fill(f"[name={name}]", value)
    page.locator("#slots-1 .inline-deletelink").click()
    page.uncheck("#id_draft")
    page.click("[name=_save]")
    expect(page.locator("#slots td:nth-child(2)")).to_have_text(
        ["2090-11-11 10:00:00", "2090-11-11 20:00:00"]
    )
    slotted = int(page.url.split("/")[-3])

    page.get_by_role("link", name="Double Eleven").click()
    expect(page.locator("[data-figure=left]")).to_have_text("8")
    live_shop.buy(running, "ann", "k")
    expect(page.locator("[data-figure=worth-CNY]")).to_have_text("9.90")
    live_shop.operate("POST", f"campaigns/{campaign}/pause")
    page.get_by_role("button", name="Resume all").click()
    expect(page.locator(f"[data-figure=state-{running}]")).to_have_text("On sale")
    page.get_by_role("button", name="Postpone").click()
    page.get_by_label("Postpone by").fill("1 h 15 min")
    page.keyboard.press("Enter")
    expect(page.locator(f"[data-figure=time-{slotted}]")).to_have_text(
        "2090-11-11 11:15 – 11:45 (1/2)"
    )
