import socket
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db.models import F
from django.utils import timezone

from config.environment import smtp_server
from inventory.database import run_sql
from inventory.models import Block, Sale
from loadtests.shop import Shop, throwaway_stack, wait_for
from orders.models import Entry, Mail, Order
from seckill.devstack.ports import free_port
from seckill.features.mail import results, sending
from seckill.features.mail.jobs import forget_old_mail
from seckill.features.mail.results import queue_results
from seckill.features.mail.sending import ServerFailure, send_due_mail
from seckill.features.privacy.erasure import erase_buyer
from seckill.features.raffles.draw import draw_raffles
from seckill.features.raffles.jobs import make_offers
from seckill.management.startup import require_settings
from seckill.monitoring.conditions import all_warnings
from seckill.preflight import services
from tests.entries import draw, enter, entry_of, holders, make_due, raffle
from tests.mail import link_in, mail_server
from tests.support import Crash, crash, expire_all, later, metric, ordered


@pytest.fixture
def server(shop, settings, monkeypatch):
    monkeypatch.setattr(sending, "TURN_S", 600)
    with mail_server() as server:
        settings.EMAIL_URL = smtp_server(server.settings["EMAIL_URL"])
        settings.SECKILL_MAIL_FROM = server.settings["SECKILL_MAIL_FROM"]
        settings.SECKILL_PUBLIC_URL = "https://seckill.example"
        yield server


def address(buyer):
    return f"{buyer}@buyer.example"


def enter_all(shop, sale, buyers):
    for buyer in buyers:
        shop.claims[buyer] = {"email": address(buyer)}
        enter(shop, sale, buyer)


def deliver(server):
    """Returns the text of each new mail by its buyer, in the order in which they came."""
    before = len(server.messages)
    queue_results()
    send_due_mail()
    new = {each["To"].partition("@")[0]: each.get_content() for each in server.messages[before:]}
    assert len(new) == len(server.messages) - before
    return new


def pass_minutes(minutes):
    span = timedelta(minutes=minutes)
    Mail.objects.update(due_at=F("due_at") - span, taken_until=F("taken_until") - span)
    Order.objects.update(created_at=F("created_at") - span, pay_by=F("pay_by") - span)


def mail_warnings():
    return [each for each in all_warnings() if each.startswith("Mail")]


def test_an_entry_keeps_only_a_usable_address_and_shows_it_nowhere(shop, server, settings):
    sale, good = raffle(shop, 1), address("a")

    def kept(headers=(), **claims):
        shop.claims["a"] = claims
        answer = shop.put(f"/api/v1/sales/{sale}/entry", headers=shop.as_buyer("a") | dict(headers))
        assert "@" not in answer.raise_for_status().text
        return Entry.objects.values_list("email", "language").get()

    assert kept({"Accept-Language": "zh-CN"}, email=f" {good}\n") == (good, "zh-hans")
    for bad in (None, 7, [good], "a", f"{good}\r\nBcc: {good}", "a\0@b.example", "a" * 250 + good):
        assert kept(email=bad) == ("", "")
    assert {kept(email=good, email_verified=no) for no in (False, "false", 0)} == {("", "")}
    draw(sale)
    chosen = {"Accept-Language": "zh-CN", "Cookie": "django_language=en"}
    assert kept(chosen, email=good, email_verified=True) == (good, "en")
    assert "@" not in shop.get(f"/api/v1/sales/{sale}/draw").text
    assert "@" not in shop.operate("GET", "entries").text
    settings.EMAIL_URL = None
    enter_all(shop, sale, "b")
    assert Entry.objects.get(buyer="b").email == ""


def test_each_entrant_hears_the_truth_once_and_the_winner_first(shop, server):
    sale = raffle(shop, {"RED": 1})
    enter_all(shop, sale, "abcdef")
    assert deliver(server) == {}
    make_due(sale)
    draw_raffles()
    assert deliver(server) == {}  # Nobody has won yet.
    line = Entry.objects.order_by("rank").values_list("buyer", flat=True)
    barred, winner, gone, erased, waiting, _ = line
    Block.objects.create(buyer=barred)
    make_offers()
    enter_all(shop, sale, ["late"])
    queue_results()
    Mail.objects.filter(kind=Mail.Kind.RESULT).update(due_at=later(minutes=-1))
    shop.entry("DELETE", sale, gone)
    erase_buyer(buyer=erased)
    heard = deliver(server)
    assert (next(iter(heard)), len(heard), {gone, erased} & heard.keys()) == (winner, 4, set())
    assert "You won 1 × Mechanical keyboard (RED)" in heard[winner]
    assert "passed over" in heard[barred]
    assert "still on the list" in heard[waiting]
    assert deliver(server) == {}
    expire_all()
    make_offers()
    pass_minutes(1)
    assert list(deliver(server)) == [waiting] == holders(sale)
    expire_all()
    pass_minutes(60)
    assert (deliver(server), Mail.objects.count()) == ({}, 0)


def test_a_raffle_that_has_ended_promises_nothing(shop, server):
    undrawn, drawn = raffle(shop, 1), raffle(shop, 1)
    enter_all(shop, undrawn, "a")
    enter_all(shop, drawn, "bc")
    draw(drawn)
    (winner,) = holders(drawn)
    expire_all()
    Sale.objects.update(closed_at=timezone.now())
    heard = deliver(server)
    assert "without a draw" in heard.pop("a")
    assert "The time to pay ended" in heard.pop(winner)
    assert "the raffle has ended" in heard.popitem()[1]


def test_a_win_is_in_the_buyers_language_and_names_cannot_add_headers(shop, server, settings):
    settings.SECKILL_BRAND_NAME, settings.TIME_ZONE = "小店,\nBcc: x@y.example", "Asia/Shanghai"
    sale = shop.create_sale(1, waiting_list=True)
    Sale.objects.update(title="键盘 %s\r\nBcc: x@y.example\u2028" + "长" * 150)
    ordered(shop, sale, "first")
    enter_all(shop, sale, "a")
    Entry.objects.update(language="zh-hans")
    expire_all()
    make_offers()
    text, (message,) = deliver(server)["a"], server.messages
    pay_by = Order.objects.get(buyer="a").pay_by.astimezone(ZoneInfo("Asia/Shanghai"))
    assert f"{pay_by:%Y-%m-%d %H:%M} (UTC+08:00)" in text
    assert message["Subject"].strip() == "轮到你了：键盘 %s Bcc: x@y.example " + "长" * 150
    (sender,) = message["From"].addresses
    assert (sender.display_name, message["Bcc"]) == ("小店, Bcc: x@y.example", None)
    assert link_in(message) == f"https://seckill.example/sales/{sale}/"


def test_one_reminder_comes_before_the_deadline_of_an_order_that_is_unpaid(shop, server):
    sales = {
        raffle(shop, 3): ["slow", "paid", "extended"],
        raffle(shop, 1, price="0"): ["free"],
        raffle(shop, 1, offer_window_seconds=120): ["brief"],
    }
    for sale, buyers in sales.items():
        enter_all(shop, sale, buyers)
        draw(sale)
    heard = deliver(server)
    assert [buyer for buyer, text in heard.items() if "or the order expires" not in text] == [
        "free"
    ]
    assert len(heard) == 5
    shop.pay(shop.order("paid", Order.objects.get(buyer="paid").pk).json()).raise_for_status()
    wait_for(Order.objects.filter(buyer="paid", status="paid").exists)
    Order.objects.filter(buyer="extended").update(pay_by=F("pay_by") + timedelta(hours=1))
    for minutes, reminded in [(1.6, []), (35, []), (9, ["slow"]), (9, []), (36, ["extended"])]:
        pass_minutes(minutes)
        assert list(deliver(server)) == reminded
    assert server.messages[-1]["Subject"] == "Remember to pay: Mechanical keyboard"
    assert not Mail.objects.exists()


def test_a_dead_server_is_reported_and_loses_nothing(shop, server, settings):
    sale, alive = raffle(shop, 1), settings.EMAIL_URL
    enter_all(shop, sale, "ab")
    draw(sale)
    assert services.check() == []
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        settings.EMAIL_URL = alive | {"port": dead.getsockname()[1]}
        pass_minutes(3)
        with pytest.raises(ServerFailure):
            deliver(server)
        assert [each.check for each in services.check()] == ["mail"]
    assert metric(shop, "seckill_mail_lag_seconds") >= 180
    assert "ConnectionRefusedError" in mail_warnings()[0]
    settings.EMAIL_URL = alive
    assert sorted(deliver(server)) == ["a", "b"]
    assert (metric(shop, "seckill_mail_lag_seconds"), mail_warnings()) == (0, [])
    forget_old_mail(now=later(days=6))
    assert Mail.objects.count() == 1
    forget_old_mail(now=later(days=8))
    assert Mail.objects.count() == 0


def test_a_refused_recipient_stops_no_other_and_is_named_nowhere(shop, server, caplog):
    sale = raffle(shop, 4, price="0")
    enter_all(shop, sale, ["unknown", "full", "never", "fine"])
    draw(sale)
    for buyer, codes in {"unknown": "550 5.1.1", "full": "452 4.2.2", "never": "554"}.items():
        server.refusals[address(buyer)] = f"{codes} <{address(buyer)}> is refused"
    assert list(deliver(server)) == ["fine"]
    assert sorted(Mail.objects.values_list("error", flat=True)) == ["SMTP 452 4.2.2", "SMTP 554"]
    assert (metric(shop, "seckill_mail_refused"), len(mail_warnings())) == (2, 1)
    del server.refusals[address("full")]
    assert deliver(server) == {}
    Mail.objects.update(due_at=timezone.now(), refusals=sending.MAX_REFUSALS - 1)
    assert (list(deliver(server)), Mail.objects.count()) == (["full"], 0)
    assert (caplog.text.count("was given up"), "@" in caplog.text) == (2, False)


def test_a_crash_loses_no_mail(shop, server, monkeypatch):
    sale = raffle(shop, 1)
    enter_all(shop, sale, "a")
    draw(sale)
    with monkeypatch.context() as patch:
        patch.setattr(sending, "_remind_at", crash)
        with pytest.raises(Crash):
            send_due_mail()
    assert deliver(server) == {}  # It is still taken, so a second beat would not send it too.
    assert metric(shop, "seckill_mail_lag_seconds") > 0
    pass_minutes(3)
    deliver(server)
    first, second = server.messages
    assert first["Message-ID"] == second["Message-ID"]


def test_a_large_raffle_is_queued_a_page_at_a_time(shop, server, monkeypatch):
    monkeypatch.setattr(results, "PAGE_ROWS", 10)
    sale = raffle(shop, 1)
    run_sql(
        """INSERT INTO orders_entry (sale_id, public_id, buyer, number, variant, quantity,
                                     reference, requirement, state, created_at, email)
           SELECT %s, gen_random_uuid(), n, 1, 0, 1, '', '', 'entered', now(), n || '@buyer.example'
           FROM generate_series(1, 45) AS n""",
        [sale],
    )
    draw(sale)
    turns = [len(deliver(server)) for _ in range(6)]
    assert max(turns) <= 20
    assert sum(turns) == len({each["To"] for each in server.messages}) == 45


def test_mail_needs_a_sender_and_a_link(server, settings):
    settings.SECKILL_MAIL_FROM = settings.SECKILL_PUBLIC_URL = None
    with pytest.raises(ImproperlyConfigured, match="SECKILL_MAIL_FROM, SECKILL_PUBLIC_URL"):
        require_settings({})


def test_beat_goes_on_beside_a_silent_server_and_then_delivers():
    port = free_port()
    settings = {"EMAIL_URL": f"smtp://127.0.0.1:{port}", "SECKILL_MAIL_FROM": "a@shop.example"}
    with (
        socket.create_server(("127.0.0.1", port)) as silent,
        throwaway_stack(web=1, workers=1, **settings) as stack,
        Shop(stack.url, stack.settings) as shop,
    ):
        sale = shop.create_sale(1, waiting_list=True)
        order = shop.buy(sale, "first", "k").json()["order_id"]
        wait_for(lambda: shop.order("first", order).is_success)
        enter_all(shop, sale, "ab")
        shop.cancel("first", order).raise_for_status()
        silent.settimeout(60)
        with silent.accept()[0]:
            shop.cancel("a", entry_of(shop, sale, "a")["order_id"]).raise_for_status()
            wait_for(lambda: entry_of(shop, sale, "b")["state"] == "won")
            silent.close()
        with mail_server(port) as server:
            link = link_in(server.wait_for_mail(address("b")))
        assert (len(server.messages), shop.get(link).status_code) == (1, 200)
        logs = "".join(path.read_text() for path in (stack.home.path / "logs").glob("*.log"))
        assert ("The mail server failed" in logs, "buyer.example" in logs) == (True, False)
