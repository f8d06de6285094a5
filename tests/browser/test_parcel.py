"""The way of "settings and no code": from entering a raffle to a row from which to ship."""

import csv
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from loadtests.shop import Shop, throwaway_stack
from loadtests.stand_ins.stripe import StripeStandIn
from tests.entries import raffle
from tests.mail import link_in, mail_server
from tests.support import later

ADDRESS = {
    "name": "张伟",
    "phone": "138 0013 8000",
    "region": "浙江省",
    "city": "杭州市",
    "line1": "文三路 90 号",
}


@pytest.fixture
def mail():
    with mail_server() as server:
        yield server


@pytest.fixture
def site(mail):
    with StripeStandIn() as stripe:
        settings = {"SECKILL_SIGN_IN_URL": "https://127.0.0.1:1/sign-in?next={return_to}"}
        with throwaway_stack(
            web=1, workers=1, **settings, **stripe.settings, **mail.settings
        ) as stack:
            yield stack


@pytest.fixture
def live_shop(site):
    with Shop(site.url, site.settings) as client:
        yield client


def sign_in_at_the_shop(page, token):
    def send_back(route):
        (back,) = parse_qs(urlsplit(route.request.url).query)["next"]
        route.fulfill(status=302, headers={"Location": f"{back}#token={token}"})

    page.route("https://127.0.0.1:1/**", send_back)
    page.click("#sign-in")


def exported_orders(page, site):
    page.goto("/admin/orders/order/")
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", site.settings["ADMIN_PASSWORD"])
    page.keyboard.press("Enter")
    page.check("#action-toggle")
    page.select_option("[name=action]", "export")
    with page.expect_download() as download:
        page.click("[name=index]")
    with download.value.path().open(encoding="utf-8-sig") as file:
        return [{name: cell.strip() for name, cell in row.items()} for row in csv.DictReader(file)]


def test_a_winner_goes_from_the_mail_to_a_parcel(new_page, site, live_shop, link, mail):
    variants = [{"sku": "RUN-42", "name": "EU 42", "stock": 1}]
    sale = raffle(live_shop, 1, variants=variants, title="Runner", needs_address=True)
    live_shop.claims["wei"] = {"email": "wei@buyer.example"}
    laptop = new_page()
    laptop.goto(link(sale, "wei"))
    laptop.get_by_role("button", name="Enter the raffle").click()
    expect(laptop.locator("#entry-state")).to_contain_text("You are in the draw")
    laptop.close()
    live_shop.operate("PATCH", f"sales/{sale}", {"draw_at": f"{later()}"}).raise_for_status()

    phone = new_page(viewport={"width": 390, "height": 844})
    phone.goto(link_in(mail.wait_for_mail("wei@buyer.example")))
    sign_in_at_the_shop(phone, live_shop.as_buyer("wei")["Authorization"].split()[1])
    for name, text in ADDRESS.items():
        phone.fill(f".address-form [name={name}]", text)
    phone.click(".save-address")
    phone.get_by_role("button", name="Pay with Stripe").click()
    phone.get_by_role("button", name="Pay", exact=True).click()
    expect(phone.locator(".order .status")).to_have_text("Paid")

    (row,) = exported_orders(new_page(), site)
    (payment,) = live_shop.operate("GET", "payments").json()["results"]
    bought = {"name": "Runner", "variant_name": "EU 42", "sku": "RUN-42", "quantity": "1"}
    to = ADDRESS | {"country": "CN", "phone": "13800138000"}
    assert row.items() >= bought.items()
    assert row.items() >= {f"address_{part}": text for part, text in to.items()}.items()
    assert (row["status"], row["payment_id"]) == ("paid", payment["payment_id"])
