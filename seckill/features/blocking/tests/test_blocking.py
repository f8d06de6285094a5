"""Support blocks many buyers and cancels their unpaid orders, after seeing what would happen."""

import pytest
from django.contrib.auth.models import Permission, User
from rest_framework.authtoken.models import Token

from inventory.models import Block
from loadtests.stand_ins.stripe import StripeStandIn
from orders.models import Order
from tests.console.browsing import Page
from tests.support import assert_sound, code, events, ordered

PAGE = "/admin/orders/order/block/"


@pytest.fixture
def orders(shop):
    sale = shop.create_sale(9)
    found = {buyer: ordered(shop, sale, buyer) for buyer in ("<bot>", "paid", "honest")}
    shop.pay(found["paid"])
    return found


def statuses():
    return dict(Order.objects.values_list("buyer", "status"))


def blocked():
    return sorted(Block.objects.values_list("buyer", flat=True))


def test_the_api_says_what_would_happen_and_then_does_it_once(shop, orders):
    asked = {"buyers": [" paid ", "typo"], "order_ids": [orders["<bot>"]["id"]], "reason": "Bots"}
    before = statuses()
    preview = shop.operate("POST", "buyers/block", asked | {"dry_run": True}).json()["buyers"]
    told = [
        (each["buyer"], each["is_known"], each["paid_orders"], len(each["unpaid_orders"]))
        for each in preview
    ]
    assert told == [("<bot>", True, 0, 1), ("paid", True, 1, 0), ("typo", False, 0, 0)]
    assert (blocked(), statuses()) == ([], before)
    first, again = (shop.operate("POST", "buyers/block", asked).json()["buyers"][0] for _ in "12")
    assert (first["cancelled"], again["cancelled"], again["was_blocked"]) == (
        asked["order_ids"],
        [],
        True,
    )
    assert (blocked(), statuses()) == (["<bot>", "paid", "typo"], before | {"<bot>": "cancelled"})
    assert events(shop)[-1]["data"]["reason"] == "Bots"
    assert_sound(orders["paid"]["sale"])


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"buyers": ["a"], "order_ids": ["7"]},
        {"buyers": ["a", "\0"]},
        {"buyers": "a"},
        {"buyers": ["a"], "dry_ran": True},
    ],
)
def test_a_wrong_request_blocks_nobody(shop, asked):
    assert code(shop.operate("POST", "buyers/block", asked | {"reason": "-"})) == "invalid_request"
    assert blocked() == []


def test_an_order_that_cannot_be_cancelled_is_named_with_its_cause(shop, orders, start_provider):
    provider, order_id = start_provider(StripeStandIn), orders["<bot>"]["id"]
    shop.checkout("<bot>", order_id).raise_for_status()
    provider.status = 500
    asked = {"buyers": ["<bot>", "honest"], "reason": "-"}
    bot, honest = shop.operate("POST", "buyers/block", asked).json()["buyers"]
    assert "could not be closed" in bot["not_cancelled"][order_id]
    assert (bot["cancelled"], len(honest["cancelled"]), len(blocked())) == ([], 1, 2)


def test_the_admin_blocks_only_the_list_that_it_has_shown(admin_client, orders):
    selected = {
        "action": "block",
        "_selected_action": [orders[each]["id"] for each in ("<bot>", "paid")],
    }
    form = Page(admin_client.post("/admin/orders/order/", selected)).fields
    assert form["buyers"] == ["<bot>\r\npaid"]
    form |= {"buyers": "<bot>\r\n\r\n paid\r\ntypo\r\npaid", "reason": "Bots"}
    preview = admin_client.post(PAGE, form)
    assert "Check its spelling" in preview.text
    confirmed = form | {"confirm": preview.context["fingerprint"]}
    admin_client.post(PAGE, confirmed | {"buyers": "honest"})
    assert blocked() == []
    assert "<bot> 1 0" in " ".join(Page(admin_client.post(PAGE, confirmed)).texts)
    assert (blocked(), statuses()["<bot>"]) == (["<bot>", "paid", "typo"], "cancelled")


@pytest.mark.parametrize("codename", ["add_block", "cancel_order"])
def test_it_needs_both_permissions(shop, client, codename):
    user = User.objects.create(username="half", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename=codename))
    client.force_login(user)
    headers = {"Authorization": f"Token {Token.objects.create(user=user).key}"}
    asked = {"buyers": ["a"], "reason": "-"}
    assert (
        code(shop.post("/api/v1/operator/buyers/block", json=asked, headers=headers)) == "forbidden"
    )
    assert client.post(PAGE, asked).status_code == 403


@pytest.mark.parametrize(
    "typed", ["bot-4, bot-5", "bot-4，bot-5;", "bot-4 bot-5", "bot-5\r\n\r\nbot-4,"]
)
def test_a_list_is_read_however_it_is_parted_but_a_known_name_stays_whole(
    admin_client, shop, typed
):
    sale = shop.create_sale(9)
    for buyer in ("bot-4", "bot-5", "Doe, Jane"):
        ordered(shop, sale, buyer)
    page = admin_client.post(PAGE, {"buyers": f"{typed}\nDoe, Jane\nx; y z", "reason": "Bots"})
    names = [case.buyer for case in page.context["cases"]]
    assert names == ["Doe, Jane", "bot-4", "bot-5", "x", "y z"]
    refused = admin_client.post("/admin/inventory/block/add/", {"buyer": "bot-4, bot-5"})
    assert ("not one buyer" in refused.text, blocked()) == (True, [])
