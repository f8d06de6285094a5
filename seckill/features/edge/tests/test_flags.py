"""Real nginx with Lua, which refuses purchases from a flag that a gate has lent it."""

import asyncio
import os
import signal
import socket
import time
from email.utils import parsedate_to_datetime
from pathlib import Path

import psutil
import pytest
from django.conf import settings as django_settings

from conftest import ORIGIN
from inventory.live import reserve
from inventory.live.filters import BloomFilter
from inventory.live.traffic import read_traffic
from loadtests.shop import wait_for
from seckill.features.edge.lending import Lender
from tests.deployment import debian_program
from tests.support import CLOSINGS, code, later, metric, ordered, pass_time, slot, win, win_soon


def at_the_edge(front, sale, key="probe", body=None, **headers):
    """The answer, if it came from nginx alone."""
    path = f"/api/v1/sales/{sale}/purchases?{time.time_ns()}"
    headers = front.as_buyer("loser") | {"Idempotency-Key": key} | headers
    answer = front.post(path, json=body, headers=headers)
    return None if path.encode() in front.seen else answer


def raise_flag(front, sale, **headers):
    return wait_for(lambda: at_the_edge(front, sale, **headers), every=0.005)


def sold_out(shop):
    sale = shop.create_sale(1)
    return sale, win(shop, sale, "a", "k")


@pytest.mark.parametrize("origin", [None, ORIGIN, "https://other.example"])
def test_its_answer_is_the_gates(start, shop, origin):
    (sale, _), headers = sold_out(shop), {"Origin": origin} if origin else {}
    ours = raise_flag(start(), sale, **headers)
    path = f"/api/v1/sales/{sale}/purchases"
    theirs = shop.post(path, headers=shop.as_buyer("b") | {"Idempotency-Key": "x"} | headers)

    def lasting(answer):
        kept = answer.headers.keys() - {"date", "server", "connection", "x-request-id"}
        return answer.status_code, answer.content, {name: answer.headers[name] for name in kept}

    assert lasting(ours) == lasting(theirs)
    assert ours.headers.get("access-control-allow-origin") == (ORIGIN if origin == ORIGIN else None)


def test_whatever_nginx_answers_by_itself_has_its_own_request_id(start, shop):
    front, (sale, _) = start(), sold_out(shop)
    assert raise_flag(front, sale, **{"X-Request-ID": "mine"}).headers["x-request-id"] == "mine"
    made = [raise_flag(front, sale, **{"X-Request-ID": "x" * 201}), raise_flag(front, sale)]
    for path in (f"/api/v1/sales/{sale}", "/static/seckill/client.js", "/metrics", "/healthz"):
        made += [front.get(path), front.get(path)]
        assert front.get(path, headers={"X-Request-ID": "mine"}).headers["x-request-id"] == "mine"
    assert "HIT" in [each.headers.get("x-cache") for each in made]
    ids = {each.headers["x-request-id"] for each in made}
    assert (len(ids), max(map(len, ids)) < 40) == (10, True)


def test_where_any_origin_is_allowed_it_repeats_the_requests(start, shop_with):
    shop = shop_with(SECKILL_CORS_ORIGINS=["*"])
    front, (sale, _) = start(str(shop.base_url)), sold_out(shop)
    answer = raise_flag(front, sale, Origin="https://any.example")
    assert answer.headers["access-control-allow-origin"] == "https://any.example"
    assert "access-control-allow-origin" not in raise_flag(front, sale).headers


@pytest.mark.parametrize("reason", CLOSINGS)
def test_it_refuses_for_a_closed_sale_and_passes_a_winner_on(start, shop, reason):
    front, sale, (method, path, body) = start(), shop.create_sale(5), CLOSINGS[reason]
    order_id = win(front, sale, "a", "k")
    shop.operate(method, f"sales/{sale}{path}", body).raise_for_status()
    assert code(raise_flag(front, sale)) == reason
    assert win(front, sale, "a", "k") == order_id


def test_it_refuses_between_the_slots_of_a_campaigns_sale_and_not_in_the_next(start, shop):
    slots = [slot(-60, 600), slot(1200, 1800)]
    front, sale = start(), shop.create_sale(5, slots=slots, campaign=shop.create_campaign(1))
    order_id = win(front, sale, "a", "k")
    pass_time(sale, 900)
    assert code(raise_flag(front, sale)) == "not_started"
    assert win(front, sale, "a", "k") == order_id
    pass_time(sale, 600)
    win(front, sale, "b")


def test_it_refuses_the_sizes_that_are_gone_while_the_others_sell(start, shop):
    front, sale = start(), shop.create_sale({"S": 1, "M": 1, "L": 5})
    order = ordered(shop, sale, "a", "k", sku="S")
    assert code(raise_flag(front, sale, body={"sku": "S"})) == "sold_out"
    assert win(front, sale, "a", "k", sku="S") == order["id"]
    win(front, sale, "b", sku="M")
    for body in ({"sku": " m"}, {"sku": "S", "quantity": 1}):
        assert code(raise_flag(front, sale, body=body)) == "sold_out"
    assert code(front.buy(sale, "c", "k", sku="XXL")) == "invalid_request"
    win(front, sale, "c", sku="L")
    raise_flag(front, sale, body={"sku": "S"})
    shop.cancel("a", order["id"])
    wait_for(lambda: code(front.buy(sale, "d", "d", sku="S")) == 202, every=0.05)


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])
def test_every_winners_retry_is_passed_on_however_its_key_is_spelled(
    start, shop, shop_with, monkeypatch, guarded
):
    """The control's filter is empty. Its refusals show that the edge stood in the way."""
    monkeypatch.setattr(reserve, "LEASE_MS", 60_000)
    keys = [f"key-{n}" for n in range(60)] + ["two words", "a秒b", 'a"b']
    odd = {'"quoted"': "quoted", "秒杀": "秒杀", "\u3000before": "before", "after\u3000": "after"}
    sale = shop.create_sale(len(keys) + len(odd))
    for key in [*keys, *odd.values()]:
        win(shop, sale, "a" + key, key.encode())
    if not guarded:
        monkeypatch.setattr(BloomFilter, "add_all", lambda *_: None)
    front = start(str(shop_with().base_url))
    raise_flag(front, sale)
    assert {at_the_edge(front, sale, key.encode()) is None for key in keys} == {guarded}
    assert [at_the_edge(front, sale, key.encode()) for key in odd] == [None] * len(odd)


def test_a_returned_unit_a_resume_and_the_start_are_not_hidden(start, shop):
    front, returned, paused = start(), shop.create_sale(1), shop.create_sale(1)
    order = ordered(shop, returned, "a")
    raise_flag(front, returned)
    shop.cancel("a", order["id"])
    win_soon(front, returned, "b")

    shop.operate("POST", f"sales/{paused}/pause")
    raise_flag(front, paused)
    shop.operate("POST", f"sales/{paused}/resume")
    win(front, paused, "a")

    early, starts_at = shop.create_sale(1, starts_in_s=600), later(seconds=1)
    raise_flag(front, early)
    shop.operate("PATCH", f"sales/{early}", {"starts_at": starts_at.isoformat()})
    while later() < starts_at:
        front.post(f"/api/v1/sales/{early}/purchases", headers={"Idempotency-Key": "no token"})
    win(front, early, "a")


def test_all_workers_refusals_are_counted_also_over_a_reload(start, shop, tmp_path):
    front = start(changes=[("worker_processes auto", "worker_processes 3")])
    (sale, _), before = sold_out(shop), metric(shop, "seckill_edge_refusals_total")
    answers = []

    def refuse_some():
        answers.append(at_the_edge(front, sale, Connection="close"))
        return sum(map(bool, answers)) >= wanted

    wanted = 50
    wait_for(refuse_some, every=0)
    master = psutil.Process(int((tmp_path / "nginx.pid").read_text()))
    old_workers = master.children()
    os.kill(master.pid, signal.SIGHUP)
    wait_for(lambda: refuse_some() and not any(map(psutil.Process.is_running, old_workers)))
    wanted = sum(map(bool, answers)) + 50
    wait_for(refuse_some, every=0)

    def reported():
        return shop.operate("GET", f"sales/{sale}/report").json()["requests"].get("sold_out")

    wait_for(lambda: reported() == len(answers), every=0.2)
    assert metric(shop, "seckill_edge_refusals_total") - before == wanted
    wait_for(lambda: sum(each.get("sold_out", 0) for each in read_traffic(sale)) == len(answers))


def test_nobody_outside_can_read_or_set_a_flag(start, shop):
    front, (sale, _) = start(), sold_out(shop)
    question = {"refused": {"sold_out": 5}, "wants_flag": True}
    secret = {"Authorization": f"Edge {django_settings.SECKILL_EDGE_SECRET}"}
    for path in (f"/_edge/sales/{sale}", f"/%5Fedge/sales/{sale}", f"//_edge/sales/{sale}"):
        outside = front.post(f"{front.base_url}{path}", json=question, headers=secret)
        assert code(outside) == "not_found"
    assert code(front.post("/_edge/purchases/1", content=b"\0" * 5, headers=secret)) == "not_found"
    assert code(shop.post("/_edge/purchases/1", content=b"\0" * 5)) == "not_found"
    path = f"/_edge/sales/{sale}"
    assert code(shop.post(path, json=question, headers={"Authorization": "Edge x"})) == "not_found"
    assert b"sold_out" in shop.post(path, json=question, headers=secret).content


def test_made_up_sales_are_never_asked_about(start, shop):
    front, (sale, _) = start(), sold_out(shop)
    for made_up in ("99999999", f"00{sale}"):
        assert [at_the_edge(front, made_up) for _ in range(40)] == [None] * 40
    assert [target for target in front.seen if target.startswith(b"/_edge/sales")] == []


@pytest.mark.parametrize("lent", [b"{not json\n", b'{"bits": 800}\nshort', b"{}\n", None])
def test_on_any_error_it_is_a_plain_proxy(start, shop, monkeypatch, lent):
    monkeypatch.setattr(Lender, "_lent", lambda *_: lent)
    front, (sale, order_id) = start() if lent else start(secret="wrong"), sold_out(shop)

    def has_asked_twice():
        assert at_the_edge(front, sale) is None
        asking = b"/_edge/sales" if lent else b"/_edge/purchases"
        return sum(target.startswith(asking) for target in front.seen) >= 2

    wait_for(has_asked_twice, every=0.005)
    assert (code(front.buy(sale, "b", "x")), win(front, sale, "a", "k")) == ("sold_out", order_id)


def test_a_refused_request_leaves_its_connection_usable(start, shop):
    front, (sale, _) = start(), sold_out(shop)
    head = f"POST /api/v1/sales/{sale}/purchases HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: x"
    raise_flag(front, sale)
    with socket.create_connection(("127.0.0.1", front.base_url.port), timeout=20) as client:
        client.sendall(f"{head}\r\nContent-Length: 2\r\n\r\n{{}}".encode() * 2)
        client.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        with client.makefile("rb") as answers:
            received = answers.read()
    assert (received.count(b"409 Conflict"), received.count(b"200 OK")) == (2, 1)


def test_a_flag_ends_on_time_although_the_clock_steps_back(start, shop, tmp_path, monkeypatch):
    """libfaketime moves nginx's wall clock, and leaves its monotonic clock alone.

    The gate then stops lending, since its next answer would take the flag down in any case.
    """
    debian_program("faketime")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    (offset := tmp_path / "offset").write_text("+0")
    faking = {"LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": offset, "FAKETIME_NO_CACHE": 1}
    faking["FAKETIME_DONT_FAKE_MONOTONIC"] = 1
    with monkeypatch.context() as patch:
        for name, value in faking.items():
            patch.setenv(name, str(value))
        kept = "".join(f"env {name}; " for name in faking)
        front = start(changes=[("worker_processes auto", f"{kept}worker_processes 1")])
    sale = shop.create_sale(1)
    order = ordered(shop, sale, "a")
    raise_flag(front, sale)
    monkeypatch.setattr(reserve.Reservations, "renew", lambda *_: asyncio.sleep(3))
    asked = len(front.seen)

    def has_asked_again():
        at_the_edge(front, sale)  # The edge only asks again while it has refusals to report.
        return any(each.startswith(b"/_edge/sales") for each in front.seen[asked:])

    wait_for(has_asked_again, every=0.005)
    offset.write_text("-1h")
    shop.cancel("a", order["id"])
    wait_for(lambda: shop.sale(sale)["remaining"])
    won = front.buy(sale, "b", "k")
    assert code(won) == 202
    assert parsedate_to_datetime(won.headers["date"]) < later(minutes=-50)
