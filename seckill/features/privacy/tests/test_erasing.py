"""The admin shows what an erasure will remove, and afterwards says what it did remove."""

import pytest

from inventory.models import Block
from orders.models import Order
from tests.console.browsing import Page
from tests.support import ordered, place

pytestmark = pytest.mark.usefixtures("stores")
ERASE = "/admin/orders/order/erase/"
NAME = "<b>Ann</b>"


@pytest.fixture
def order(shop):
    order = ordered(shop, shop.create_sale(1), NAME)
    shop.cancel(NAME, order["id"])
    return order


def preview(client, buyer=NAME):
    return Page(client.post(ERASE, {"buyer": buyer}))


def confirm(client, page, **more):
    return Page(client.post(ERASE, page.fields | more, follow=True))


def test_what_will_go_is_shown_first_and_goes_when_confirmed(admin_client, order):
    page = preview(admin_client)
    assert f"Erasing “{NAME}” removes" in page.texts
    assert "from their orders (1)" in " ".join(page.texts)
    assert "Their block" not in " ".join(page.texts)
    (link,) = [link for link in page.links if "?buyer=" in link]
    assert admin_client.get(link).context["cl"].result_list[0].buyer == NAME
    assert "Erased. Orders that were theirs: 1" in confirm(admin_client, page).texts
    assert Order.objects.get().buyer != NAME


@pytest.mark.parametrize("buyer", ["nobody", NAME.lower(), "seckill:erased:1"])
def test_a_name_that_nobody_has_is_not_called_erased(admin_client, order, buyer):
    page = preview(admin_client, buyer)
    assert f"No order, block or other record has the name “{buyer}”." in page.texts
    assert not any(text.startswith("Erased") for text in confirm(admin_client, page).texts)


def test_a_name_that_only_a_waiting_room_has_can_still_be_removed(admin_client, shop):
    room = shop.create_sale(1, entry="queue", starts_in_s=600)
    place(shop, room, NAME)
    page = preview(admin_client)
    assert "Their places in waiting rooms (1)." in page.texts
    assert any(text.startswith("Erased") for text in confirm(admin_client, page).texts)
    assert place(shop, room, NAME, "GET")["code"] == "not_found"


def test_a_block_is_lifted_only_by_one_who_was_told_and_stays_on_record(admin_client, order):
    before_the_block = preview(admin_client)
    Block.objects.create(buyer=NAME)
    page = confirm(admin_client, before_the_block)
    assert "Nothing was erased, because this list has changed since you saw it." in page.texts
    assert "Their block. They will be able to buy again." in page.texts
    assert "Yes, lift their block." in confirm(admin_client, page).texts
    assert Block.objects.exists()
    agreed = confirm(admin_client, page, lift_block="on")
    assert "Their block was lifted, so they can buy again." in agreed.texts
    assert not Block.objects.exists()
    history = admin_client.get(f"/admin/orders/order/{order['id']}/history/").text
    assert "which lifted their block" in history


def test_a_name_that_only_the_history_of_blocks_has_is_found(admin_client, shop):
    block = shop.operate("POST", "blocks", {"buyer": NAME}).json()
    shop.operate("DELETE", f"blocks/{block['id']}")
    page = preview(admin_client)
    assert "Their name, from the History of blocks." in page.texts
    confirm(admin_client, page)
    assert "No order, block or other record" in " ".join(preview(admin_client).texts)


def test_an_erasure_that_would_be_refused_is_not_offered(admin_client, shop):
    ordered(shop, shop.create_sale(1), NAME)
    page = preview(admin_client)
    assert "holds units in sale" in " ".join(page.texts)
    assert page.fields == {}
