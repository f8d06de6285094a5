"""Real nginx with Lua, which sends the purchases that arrive together as one call."""

import contextlib
import random
import re
import socket
from http.client import HTTPResponse

import psycopg
import pytest
from django.conf import settings as django_settings
from django.db import connection, transaction

from conftest import ORIGIN
from inventory.common import order_log
from inventory.journal import pusher
from inventory.live.flags import Flags
from inventory.models import AnswerCount
from loadtests.shop import wait_for
from seckill.features.edge.gathering import Gathering
from tests import support
from tests.support import claims, code, in_thread, win

ORDER_ID = re.compile(rb"\d{15,}")


def exchange(front, requests):
    """Sends all of them, each on its own connection, and only then reads the answers."""
    with contextlib.ExitStack() as sockets:
        address = "127.0.0.1", front.base_url.port
        clients = [sockets.enter_context(socket.create_connection(address, 30)) for _ in requests]
        for client, request in zip(clients, requests, strict=True):
            client.sendall(request)
        answers = [HTTPResponse(client) for client in clients]
        for answer in answers:
            answer.begin()
        return [(each.status, each.getheaders(), each.read()) for each in answers]


def raw(target, headers, body=b"", *, is_chunked=False):
    framing = b"Content-Length: %d" % len(body)
    if is_chunked:
        framing, body = b"Transfer-Encoding: chunked", b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    return b"\r\n".join(
        [b"POST %b HTTP/1.1\r\nHost: localhost" % target, *headers, framing, b"", body]
    )


def plain_purchase(front, sale, buyer):
    token = front.as_buyer(buyer)["Authorization"].encode()
    headers = [b"Authorization: " + token, b"Idempotency-Key: " + buyer.encode()]
    return raw(b"/api/v1/sales/%d/purchases" % sale, headers)


def calls_of(front):
    sizes = (each.removeprefix(b"/_edge/purchases/") for each in front.seen)
    return [int(each) for each in sizes if each.isdigit()]


def any_purchase(dice, front, sales, buyer):
    """Most of its parts are good, so that each odd one decides some answers."""

    def mostly(good, *odd):
        return dice.choice(odd) if dice.random() < 0.2 else good

    token = b"Authorization: " + front.as_buyer(buyer)["Authorization"].encode()
    key, json = b"Idempotency-Key: " + buyer.encode(), b"Content-Type: application/json"
    origin, given_id = b"Origin: " + ORIGIN.encode(), b"X-Request-ID: of-" + buyer.encode()
    path = b"/api/v1/sales/%d/purchases" % mostly(sales[0], *sales[1:], 99_999_999)
    target = mostly(
        path, path + b"/", path + b"?ticket=1.x", path + "?秒=1".encode(), b"/" + path, path + b"#a"
    )
    headers = [
        *mostly([token], [], [token[:-2]], [token + b"\x01"], [token.replace(b" B", b" \tb")]),
        *mostly([key], [], [key + b"\xff"], [key + b"x" * 300], [key, key + b"2"], [key + b"\t"]),
        *mostly([json], [], [b"Content-Type: text/csv"], [b"Content-Type: text/csv", json]),
        *mostly([origin], [], [b"Origin: https://other.example"], [origin, b"Origin: null"]),
        *mostly([given_id], [], [given_id + b" and more"], [given_id, given_id + b"2"]),
    ]
    forged = b"\0".join([b'{"sku":"S"}', path, token[15:], b"forged", b"", b"", b"\n{}"])
    body = mostly(
        b'{"sku":"S"}',
        *(b'{"sku":"gone"}', b'{\r\n\t"sku": "S"\n}\n', b'{"sku":"S","quantity":2}', b"{", b"\xff"),
        *(b'{"sku":"S","reference":"\\u0000"}', b'{"sku":"S"}' + b" " * 16_300, b" ", forged),
    )
    return raw(target, headers, body, is_chunked=mostly(False, True))


def comparable(answer, sales):
    status, headers, body = answer
    kept = {name.lower(): value for name, value in headers}
    del kept["date"]
    if not kept["x-request-id"].startswith("of-"):
        kept["x-request-id"] = "new"
    if "location" in kept:
        (order_id,) = ORDER_ID.findall(body)
        ending = f"/purchases/{order_id.decode()}"
        sale = kept["location"].removeprefix("/api/v1/sales/").removesuffix(ending)
        kept["location"] = sales.index(int(sale))
    return status, kept, ORDER_ID.sub(b"ID", body)


@pytest.mark.parametrize("seed", [1, 2])
def test_gathered_purchases_get_the_answers_that_they_would_get_alone(
    start, shop, monkeypatch, seed
):
    monkeypatch.setattr(Flags, "live", lambda *_: None)  # A flag depends on who came earlier.
    answers, gathered = [], []
    for front in (start(), start(secret="wrong")):  # The second is a plain proxy.
        sales = [shop.create_sale({"S": 500, "gone": 0}) for _ in range(3)]
        sales.append(shop.create_sale({"S": 5}, entry="ticket"))
        shop.operate("POST", f"sales/{sales[2]}/pause").raise_for_status()
        dice = random.Random(seed)
        requests = [any_purchase(dice, front, sales, f"b{n}") for n in range(200)]
        first, retries = exchange(front, requests), exchange(front, requests[::3])
        answers.append([comparable(each, sales) for each in first + retries])
        ids = [{name.lower(): value for name, value in each[1]}["x-request-id"] for each in first]
        assert len(set(ids)) == len(ids)
        wins = sum(status == 202 for status, _, _ in first)
        assert wins == sum(len(claims(sale)) for sale in sales) > 30
        gathered = gathered or calls_of(front)
    for together, alone in zip(*answers, strict=True):
        assert together == alone
    assert {status for status, _, _ in answers[0]} >= {202, 400, 401, 404, 409}
    assert (max(gathered) > 1, sum(gathered) > 240) == (True, True)


def test_gathered_winners_are_counted_and_logged_also_after_a_second_try(start, shop, monkeypatch):
    """A process learns a presale's rule from a refusal, and then asks again."""
    logged, front = {}, start()
    monkeypatch.setattr(
        order_log, "log_step", lambda _, orders, ids: logged.update(zip(orders, ids, strict=True))
    )
    sales = [shop.create_sale(50), shop.create_sale(50, required_claim={"name": "t", "value": "a"})]
    front.claims |= {f"b{n}": {"t": "a" if n % 3 else "b"} for n in range(30)}
    requests = [plain_purchase(front, sale, buyer) for buyer in front.claims for sale in sales]
    told = {
        int(ORDER_ID.search(body)[0]): dict(headers)["x-request-id"].encode()
        for status, headers, body in exchange(front, requests)
        if status == 202
    }
    assert (len(told), sum(calls_of(front))) == (50, 60)
    wait_for(lambda: told.items() <= logged.items())
    counted = AnswerCount.objects.filter(sale__in=sales, outcome="accepted")
    wait_for(lambda: sorted(counted.values_list("count", flat=True)) == [20, 30])


def test_a_call_whose_fields_do_not_add_up_buys_nothing(shop):
    sale, secret = shop.create_sale(5), f"Edge {django_settings.SECKILL_EDGE_SECRET}"
    target, token = f"/api/v1/sales/{sale}/purchases", shop.as_buyer("a")["Authorization"]
    one = "\0".join([target, token, "k", "", "", "\n", ""])
    for content, outcome in ((one + one, "invalid_request"), (one, 200)):
        assert claims(sale) == []
        answer = shop.post("/_edge/purchases/1", content=content, headers={"Authorization": secret})
        assert code(answer) == outcome
    assert len(claims(sale)) == 1


def test_an_answer_that_is_slow_keeps_no_other_of_its_call_waiting(
    start, shop, secrets, monkeypatch
):
    monkeypatch.setattr(pusher, "TICKS_FOR_A_HEAD", 10_000)
    front, stuck, free = start(), shop.create_sale(500), shop.create_sale(500)

    def try_a_call(number):
        """Says whether the two purchases shared one."""
        requests = [plain_purchase(front, sale, f"b{number}") for sale in (stuck, free)]
        with contextlib.ExitStack() as sockets:
            address = "127.0.0.1", front.base_url.port
            clients = [sockets.enter_context(socket.create_connection(address, 8)) for _ in "ab"]
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute("SELECT FROM inventory_head WHERE chain = %s FOR UPDATE", [stuck])
                for client, request in zip(clients, requests, strict=True):
                    client.sendall(request)
                assert clients[1].recv(12) == b"HTTP/1.1 202"
            assert clients[0].recv(12) == b"HTTP/1.1 202"
        return calls_of(front)[-1] == 2

    other = shop.create_sale(1)
    with psycopg.connect(secrets["DATABASE_URL"]) as holder:  # The next call fills meanwhile.
        holder.execute("SELECT FROM inventory_head WHERE chain = %s FOR UPDATE", [other])
        under_way = in_thread(lambda: win(front, other, "first"))
        wait_for(lambda: calls_of(front))
        assert any(map(try_a_call, range(20)))
    assert under_way.result()


@pytest.mark.parametrize("step", ["__init__", "parts"])
def test_when_a_call_fails_each_purchase_is_passed_on_and_wins_once(start, shop, monkeypatch, step):
    monkeypatch.setattr(Gathering, step, support.crash)
    front, sale = start(), shop.create_sale(50)
    answers = exchange(front, [plain_purchase(front, sale, f"b{n}") for n in range(20)])
    assert ({status for status, _, _ in answers}, bool(calls_of(front))) == ({202}, True)
    won = {int(ORDER_ID.search(body)[0]) for _, _, body in answers}
    assert (len(won), sorted(won)) == (20, sorted(claim.order_id for claim in claims(sale)))


def test_an_error_in_the_edges_own_code_passes_the_purchase_on(start, shop):
    include = "include edge/*.purchases;"
    broken = "set_by_lua_block $broken { package.loaded.seckill_bytes.of = error }"
    front, sale = start(changes=[(include, f"{broken} {include}")]), shop.create_sale(1)
    assert (code(front.buy(sale, "a", "k")), code(front.buy(sale, "b", "k"))) == (202, "sold_out")
    assert sum(calls_of(front)) == 0


def test_more_than_one_call_can_hold_goes_in_several(start, shop):
    front, sale = start(), shop.create_sale(500)
    front.claims |= {f"b{n}": {"groups": "x" * 11_000} for n in range(150)}
    answers = exchange(front, [plain_purchase(front, sale, f"b{n}") for n in range(150)])
    assert ({status for status, _, _ in answers}, sum(calls_of(front))) == ({202}, 150)


def test_the_flood_limit_comes_before_the_gathering(start, shop):
    limit = [("rate=1000r/s", "rate=1r/m"), ("zone=address burst=10000", "zone=address burst=4")]
    front, sale = start(changes=limit), shop.create_sale(50)
    answers = exchange(front, [plain_purchase(front, sale, f"b{n}") for n in range(8)])
    assert sorted(status for status, _, _ in answers) == [202] * 5 + [429] * 3
