"""HTTP as clients really speak it, on raw sockets."""

import asyncio
import contextlib
import gc
import io
import json
import socket
import threading
import weakref
from http.client import HTTPResponse
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from inventory.common.batches import Batches
from inventory.live.reserve import Reservations
from inventory.redis.connection import Connection
from loadtests.shop import Shop, wait_for
from seckill.devstack.nginx import listens
from seckill.http import listener
from tests.support import in_thread, left, running_gate

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
TWO = b'{"quantity":2}'


class Wire(socket.socket):
    def __init__(self, url):
        super().__init__()
        self.settimeout(20)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect(("127.0.0.1", urlsplit(str(url)).port))
        self.incoming = self.makefile("rb", buffering=0)

    def answer(self, method="GET"):
        stream = io.BufferedReader(
            self.makefile("rb", buffering=0), 1
        )  # Reads no further than this answer.
        response = HTTPResponse(SimpleNamespace(makefile=lambda mode: stream), method=method)
        response.begin()
        response.body = response.read()
        return response

    def is_closed(self):
        with contextlib.suppress(ConnectionResetError):
            return self.recv(1) == b""
        return True

    def close(self):
        self.incoming.close()
        super().close()


def head(shop, sale, key, *more):
    lines = [f"POST /api/v1/sales/{sale}/purchases HTTP/1.1", "Host: localhost", *more]
    lines += [f"Authorization: {shop.as_buyer('a')['Authorization']}", f"Idempotency-Key: {key}"]
    return "\r\n".join([*lines, "Content-Type: application/json", "", ""]).encode()


def purchase(shop, sale, key, *more):
    return head(shop, sale, key, f"Content-Length: {len(TWO)}", *more) + TWO


@pytest.fixture
def shop(either_shop):
    return either_shop


@pytest.fixture
def sale(shop):
    return shop.create_sale(1000, per_buyer_limit=1000)


@pytest.fixture
def wire(shop):
    with Wire(shop.base_url) as connected:
        yield connected


def test_pipelined_requests_are_answered_in_order(shop, sale, wire):
    listing = b"GET /api/v1/operator/sales HTTP/1.1\r\nHost: localhost\r\n\r\n"
    sending = in_thread(
        lambda: wire.sendall(
            b"".join(purchase(shop, sale, n) + HEALTH + listing for n in range(60))
        )
    )
    assert [wire.answer().status for _ in range(180)] == [202, 200, 401] * 60
    sending.result()
    assert left(sale) == 880


def test_a_request_may_be_split_anywhere(shop, sale, wire):
    for byte in purchase(shop, sale, "k", "X-Name: 张三"):
        wire.send(bytes([byte]))
    assert (wire.answer().status, left(sale)) == (202, 998)


def test_chunks_are_joined_and_a_trailer_is_no_header_of_the_next_request(shop, sale, wire):
    chunks = b"4\r\n%b\r\na;x=1\r\n%b\r\n0\r\nIdempotency-Key: t\r\n\r\n" % (TWO[:4], TWO[4:])
    wire.sendall(head(shop, sale, "k", "Transfer-Encoding: chunked") + chunks)
    assert (wire.answer().status, left(sale)) == (202, 998)
    wire.sendall(purchase(shop, sale, "k").replace(b"Idempotency-Key", b"X-Other"))
    assert json.loads(wire.answer().body)["code"] == "idempotency_key_missing"


def test_a_client_that_expects_it_is_told_to_continue(shop, sale, wire):
    wire.sendall(head(shop, sale, "k", "Content-Length: 14", "Expect: 100-continue"))
    assert wire.incoming.readline().split()[1] == b"100"
    wire.incoming.readline()
    wire.sendall(TWO)
    assert wire.answer().status == 202


def test_an_offer_of_http_2_is_passed_over(shop, sale, wire):
    offer = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
    wire.sendall(purchase(shop, sale, "k", *offer))
    assert (wire.answer().status, left(sale)) == (202, 998)


@pytest.mark.parametrize("path", ["/healthz", "/", "/admin/login/", "/static/seckill/client.js"])
def test_head_has_a_length_and_no_body(wire, path):
    wire.sendall(f"HEAD {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() + HEALTH)
    answer = wire.answer("HEAD")
    assert (answer.status, int(answer.headers["content-length"]) > 0) == (200, True)
    assert answer.headers["date"]
    assert json.loads(wire.answer().body) == {"status": "alive"}


@pytest.mark.parametrize(
    "broken",
    [
        b"\x16\x03\x01\x02\x00\x01\x00\r\n\r\n",
        b"POST /healthz HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        b"POST /healthz HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 2_000_000 + b"\r\n\r\n",
    ],
    ids=["tls", "two lengths", "no length", "huge header"],
)
def test_what_is_not_http_is_refused_after_the_requests_before_it(shop, sale, wire, broken):
    in_thread(lambda: wire.sendall(purchase(shop, sale, "k") + broken))
    assert wire.answer().status == 202
    assert wire.answer().status in (400, 431)
    assert wire.is_closed()


def test_half_a_body_buys_nothing_and_holds_up_nobody(shop, sale, wire):
    with Wire(shop.base_url) as slow:
        slow.sendall(purchase(shop, sale, "slow")[:-3])
        wire.sendall(purchase(shop, sale, "k"))
        assert wire.answer().status == 202
    wire.sendall(HEALTH)
    assert (wire.answer().status, left(sale)) == (200, 998)


def test_a_large_body_and_a_large_answer_arrive_whole(shop):
    sizes = [{"sku": f"{n}-" + "x" * 200, "name": "鞋" * 150, "stock": 1} for n in range(200)]
    sale = shop.create_sale({}, variants=sizes)
    assert len(shop.operate("GET", f"sales/{sale}").json()["variants"]) == 200


# The rest is the business of whichever server one picks, and so is tested on Seckill's own.


def test_an_answer_that_did_not_wait_for_its_body_keeps_the_connection(gate_urls):
    with Wire(gate_urls[0]) as wire:
        wire.sendall(b"POST /api/v1/sales/1/purchases HTTP/1.1\r\nContent-Length: 14\r\n\r\n")
        assert wire.answer().status == 401
        wire.sendall(TWO + HEALTH)
        assert wire.answer().status == 200


def test_a_client_that_has_finished_sending_still_gets_its_answers(gate_urls, secrets):
    with Shop(gate_urls[0], secrets) as shop, Wire(gate_urls[0]) as wire:
        sale = shop.create_sale(9, per_buyer_limit=9)
        wire.sendall(purchase(shop, sale, "k") + HEALTH + purchase(shop, sale, "cut")[:-3])
        wire.shutdown(socket.SHUT_WR)
        assert [wire.answer().status for _ in range(3)] == [202, 200, 400]
        assert (wire.is_closed(), left(sale)) == (True, 7)


def test_a_length_may_have_any_number_of_leading_zeros(gate_urls, caplog):
    with Wire(gate_urls[0]) as wire:
        start = b"POST /api/v1/sessions HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
        wire.sendall(start + b"0" * 5000 + b"\r\n\r\n")
        assert wire.answer().status == 401
    assert "Traceback" not in caplog.text


def test_a_client_of_http_1_0_is_not_told_to_continue(gate_urls, monkeypatch):
    waits, next_news = [], listener.Connection._next_news
    monkeypatch.setattr(
        listener.Connection, "_next_news", lambda c: waits.append(1) or next_news(c)
    )
    with Wire(gate_urls[0]) as wire:
        wire.sendall(b"POST /nope HTTP/1.0\r\nHost: localhost\r\nContent-Length: 2\r\n")
        wire.sendall(b"Expect: 100-continue\r\n\r\n")
        wait_for(lambda: waits)
        wire.sendall(b"{}")
        assert wire.incoming.readline().split()[1] == b"404"


async def yields_its_turn(*_):
    await asyncio.sleep(0)
    return ""


async def awaits_a_cancelled_future(*_):
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


@pytest.mark.parametrize(
    ("waiting", "status"), [(yields_its_turn, 200), (awaits_a_cancelled_future, 500)]
)
def test_a_route_may_await_anything(gate_urls, monkeypatch, waiting, status):
    ask = Batches.ask
    monkeypatch.setattr(Batches, "ask", lambda *a: (waiting if len(a) == 2 else ask)(*a))
    with Wire(gate_urls[0]) as wire:
        wire.sendall(HEALTH.replace(b"healthz", b"readyz") + HEALTH)
        assert [wire.answer().status, wire.answer().status] == [status, 200]


def test_idle_and_slow_clients_are_dropped_each_after_its_own_time(stores, monkeypatch, settings):
    monkeypatch.setattr(listener, "STALLED_S", 1)
    slow_body = b"POST /api/v1/sessions HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"
    with running_gate() as url, Wire(url) as idle, Wire(url) as header, Wire(url) as body:
        header.sendall(HEALTH[:20])
        body.sendall(slow_body)
        assert all(wire.is_closed() for wire in (header, body))
        idle.sendall(HEALTH)
        assert idle.answer().status == 200
        settings.SECKILL_KEEP_ALIVE_SECONDS = 1
        assert idle.is_closed()


def test_a_closed_connection_leaves_nothing_for_the_collector(stores, monkeypatch):
    made, new = [], listener.Connection

    def watched(*parts):
        made.append(weakref.ref(connection := new(*parts)))
        return connection

    with running_gate() as url:
        monkeypatch.setattr(listener, "Connection", watched)
        gc.disable()
        try:
            with Wire(url) as wire:
                wire.sendall(HEALTH)
                assert wire.answer().status == 200
            wait_for(lambda: made[-1]() is None, 10)
        finally:
            gc.enable()


def test_draining_finishes_a_purchase_and_takes_no_more(secrets, monkeypatch):
    exchange, reserve, asked, go_on = (
        Connection.exchange,
        Reservations.reserve,
        [],
        threading.Event(),
    )

    async def held_back(connection, commands):
        while not go_on.is_set():
            await asyncio.sleep(0.01)
        return await exchange(connection, commands)

    monkeypatch.setattr(Reservations, "reserve", lambda *parts: asked.append(1) or reserve(*parts))
    gate = running_gate()
    url = gate.__enter__()
    with Shop(url, secrets) as shop, Wire(url) as buying, Wire(url) as idle:
        sale = shop.create_sale(5, per_buyer_limit=5)
        monkeypatch.setattr(Connection, "exchange", held_back)
        buying.sendall(purchase(shop, sale, "k"))
        wait_for(lambda: asked)
        stopping = in_thread(lambda: gate.__exit__(None, None, None))
        try:
            assert idle.is_closed()
            assert not listens(urlsplit(url).port)
        finally:
            go_on.set()
        answer = buying.answer()
    stopping.result()
    assert (answer.status, answer.headers["connection"], left(sale)) == (202, "close", 3)
