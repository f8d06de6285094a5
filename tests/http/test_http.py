import asyncio
import socket
import threading
import time

import pytest

from conftest import ORIGIN
from inventory.database import next_id, skip_ids
from inventory.live.reserve import Reservations
from inventory.models import Sale
from inventory.redis.connection import Connection
from loadtests.shop import wait_for
from orders.reconciliation.losses import retire_lost_ids
from seckill.gate import missing_sales
from tests.support import at_once, code, in_thread, left, lose, win

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def shop(either_shop):
    return either_shop


@pytest.fixture
def post(shop):
    sale = shop.create_sale(100, per_buyer_limit=100)

    def send(content=None, headers=JSON, key="k"):
        keys = {} if key is None else {"Idempotency-Key": key}
        headers = {**shop.as_buyer("a"), **keys, **headers}
        return shop.post(f"/api/v1/sales/{sale}/purchases", content=content, headers=headers)

    send.sale = sale
    return send


@pytest.mark.parametrize(
    "body",
    [b"", b" \r\n", b"{}", b'\xef\xbb\xbf{"quantity": 1}\r\n', '{"quantity":1}'.encode("utf-16")],
)
def test_bodies_as_clients_send_them_buy_one_unit(post, body):
    assert code(post(body, {"Content-Type": "Application/JSON; charset=utf-8"})) == 202
    assert left(post.sale) == 99


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"1",
        b"\xff\xfe\xfd",
        b"[" * 16000,
        b'{"a":' * 40 + b"1" + b"}" * 40,
        b"9" * 9000,
    ],
    ids=lambda body: repr(body[:8]),
)
def test_a_malformed_body_is_a_400_on_both_sides_of_the_gate(post, shop, body):
    assert code(post(body)) == "invalid_request"
    assert code(shop.post("/api/v1/sessions", content=body, headers=JSON)) == "invalid_request"


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (None, "idempotency_key_missing"),
        ('""', "idempotency_key_missing"),
        ("k" * 255, 202),
        (f'"{"k" * 255}"', 202),
        ("k" * 256, "invalid_request"),
        ("a\tb", "invalid_request"),
        (b"\xff", "invalid_request"),
    ],
)
def test_keys(post, key, expected):
    assert code(post(key=key)) == expected


def test_a_quoted_key_is_the_bare_key(post):
    assert post(key='a"b\\').json() == post(key=r'"a\"b\\"').json()


def test_a_form_is_a_415(post, shop):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert code(post(b"quantity=2", form)) == "unsupported_media_type"
    assert code(shop.post("/api/v1/sessions", data={"a": "b"})) == "unsupported_media_type"


@pytest.mark.parametrize("path", ["/api/v1/sales/1/purchases", "/api/v1/sessions", "/admin/login/"])
def test_a_large_body_is_refused_before_it_is_sent(shop, path):
    with socket.create_connection((shop.base_url.host, shop.base_url.port), timeout=5) as client:
        client.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16385\r\n\r\n".encode()
        )
        assert client.recv(100).startswith(b"HTTP/1.1 413")


def test_a_chunked_body_is_measured_as_it_comes(post, shop):
    assert code(post(iter([b" " * 9000] * 2))) == "too_large"
    assert code(post(iter([b" " * 16382, b"{}"]))) == 202
    chunks = iter([b'{"name":', b'"chunked"}'])
    created = shop.post("/api/v1/operator/goods", content=chunks, headers=shop.as_operator() | JSON)
    assert created.json()["name"] == "chunked"


@pytest.mark.parametrize("path", ["/sales/1", "/sales/1/purchases", "/sales", "/operator/orders"])
def test_a_wrong_method_is_a_405(shop, path):
    response = shop.delete(f"/api/v1{path}", headers=shop.as_operator())
    assert code(response) == "method_not_allowed"
    assert response.headers["allow"]


@pytest.mark.parametrize(
    "path", ["sales/0", "sales/x", f"sales/{'9' * 30}", "sales/1/x", "x", "%00"]
)
def test_an_unknown_path_is_a_404(shop, path):
    assert code(shop.get(f"/api/v1/{path}")) == "not_found"


def test_a_trailing_slash_changes_nothing(shop):
    sale = shop.create_sale(1)
    assert shop.get(f"/api/v1/sales/{sale}/").json()["id"] == sale
    assert shop.get("/api/v1/sales/").json()["results"][0]["id"] == sale


def test_only_a_request_that_no_navigation_can_make_is_spared_a_documents_headers(shop):
    path = f"/api/v1/sales/{shop.create_sale(1)}/purchases"
    from_a_form, from_a_script = shop.post(path), shop.post(path, headers={"Idempotency-Key": "k"})
    spared = from_a_form.headers.keys() - from_a_script.headers.keys()
    assert spared == {"x-frame-options", "referrer-policy", "cross-origin-opener-policy"}
    assert from_a_script.headers["x-content-type-options"] == "nosniff"


def test_only_answers_that_no_cache_keeps_unasked_lack_no_store(shop):
    sale = shop.create_sale(1)
    won, lost = shop.buy(sale, "a", "k"), shop.buy(sale, "b", "k")
    results = [shop.result(sale, buyer, won.json()["order_id"]) for buyer in "ab"]
    said = {each.status_code: each.headers.get("cache-control") for each in (won, lost, *results)}
    assert said == {202: None, 409: None, 200: "no-store", 404: "no-store"}


def test_the_gate_and_django_send_the_same_security_and_cors_headers(shop):
    names = ["x-content-type-options", "x-frame-options", "referrer-policy"]
    names += ["access-control-allow-origin", "access-control-expose-headers"]
    sale = shop.create_sale(1)
    paths = [f"/api/v1/sales/{sale}", "/api/v1/sales/999999", "/api/v1/sales", "/api/v1/orders"]
    answers = [shop.get(path, headers={"Origin": ORIGIN}).headers for path in paths]
    assert len({tuple(headers[name] for name in names) for headers in answers}) == 1
    assert answers[0]["access-control-allow-origin"] == ORIGIN
    assert all("Origin" in headers["vary"] for headers in answers)
    for path, origin in [(paths[0], "https://evil.example"), ("/admin/login/", ORIGIN)]:
        assert (
            "access-control-allow-origin" not in shop.get(path, headers={"Origin": origin}).headers
        )


def test_a_preflight_allows_the_purchase_headers(shop):
    headers = {"Origin": ORIGIN, "Access-Control-Request-Method": "POST"}
    response = shop.options("/api/v1/sales/1/purchases", headers=headers)
    assert response.is_success
    assert "Idempotency-Key" in response.headers["access-control-allow-headers"]


def test_https_is_announced_and_used_in_links(shop_with):
    shop = shop_with(SECKILL_HTTPS=True)
    assert "max-age" in shop.get("/healthz").headers["strict-transport-security"]
    shop.get("/admin/login/")
    form = {"csrfmiddlewaretoken": shop.cookies["csrftoken"]}
    origin = {"Origin": str(shop.base_url).replace("http:", "https:")}
    assert shop.post("/admin/login/", data=form, headers=origin).status_code == 200


def test_a_flood_of_unknown_sales_does_not_flood_postgres(shop_with, monkeypatch):
    monkeypatch.setattr(missing_sales, "MAX_AGE_S", 3600)
    monkeypatch.setattr(missing_sales, "WAIT_S", 60)
    shop = shop_with()  # A gate that has not read the list of sales yet.
    skip_ids(Sale, through=next_id(Sale) + 400)
    newest = shop.create_sale(1)
    queries, query = [], missing_sales._read_listing
    monkeypatch.setattr(
        missing_sales, "_read_listing", lambda *args: queries.append(1) or query(*args)
    )

    def flood(first):
        return {code(shop.buy(sale, "a", "k")) for sale in range(first, first + 50)}

    assert (
        at_once(*(lambda n=n: flood(newest - 50 * n) for n in range(1, 9))) == [{"not_found"}] * 8
    )
    assert len(queries) == 1
    began, later = time.monotonic(), range(newest + 1, newest + 41)
    assert set(at_once(*(lambda n=n: code(shop.buy(n, "a", "k")) for n in later))) == {"not_found"}
    assert len(queries) <= 2 + (time.monotonic() - began) / missing_sales.MIN_INTERVAL_S


def test_a_sale_that_redis_lost_is_not_a_404_and_a_deleted_one_is(shop):
    assert code(shop.get("/api/v1/sales/99999999")) == "not_found"
    retire_lost_ids()  # The next sale's ID is far past any that the gate knows.
    sale = shop.create_sale(1)
    lose(sale)
    assert (
        code(shop.buy(sale, "a", "k")) == code(shop.get(f"/api/v1/sales/{sale}")) == "unavailable"
    )
    Sale.objects.filter(pk=sale).delete()
    assert code(shop.buy(sale, "a", "k")) == "not_found"


def test_clients_that_hang_up_do_not_harm_the_others_in_their_batch(shop_with, monkeypatch):
    asked, batches, go_on = [], [], threading.Event()
    exchange, reserve, arguments = Connection.exchange, Reservations.reserve, Reservations.call

    async def held_back(connection, commands):
        await asyncio.to_thread(go_on.wait, 60)
        return await exchange(connection, commands)

    monkeypatch.setattr(Reservations, "reserve", lambda *a: asked.extend(a[1]) or reserve(*a))
    monkeypatch.setattr(Reservations, "call", lambda *a: batches.append(a[2]) or arguments(*a))
    shop = shop_with()
    sale = shop.create_sale(100)
    monkeypatch.setattr(Connection, "exchange", held_back)
    staying = [in_thread(lambda: win(shop, sale, "first"))]
    wait_for(lambda: batches)
    for n in range(5):
        headers = {**shop.as_buyer(f"gone-{n}"), "Idempotency-Key": "k", "Host": "localhost"}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        with socket.create_connection((shop.base_url.host, shop.base_url.port)) as client:
            client.sendall(f"POST /api/v1/sales/{sale}/purchases HTTP/1.1\r\n{lines}\r\n".encode())
            staying.append(in_thread(lambda n=n: win(shop, sale, f"here-{n}")))
            wait_for(lambda n=n: len(asked) == 3 + 2 * n)
    go_on.set()
    assert len({future.result() for future in staying}) == 6
    assert list(map(len, batches)) == [1, 10]
    assert shop.buy(sale, "gone-0", "k").headers["idempotent-replayed"] == "true"
    assert left(sale) == 89


def raw(shop, target, header=b"X-Any: 1"):
    """The status and body of a request that no library has tidied."""
    with socket.create_connection((shop.base_url.host, shop.base_url.port), timeout=20) as client:
        client.sendall(b"GET %s HTTP/1.0\r\nHost: localhost\r\n%s\r\n\r\n" % (target, header))
        head, _, body = client.makefile("rb").read().partition(b"\r\n\r\n")
    return int(head.split()[1]), body


def test_a_query_that_is_not_percent_encoded_is_read_like_one_that_is(shop):
    sale = shop.create_sale(1)
    for path in ("/api/v1/sales", f"/api/v1/sales/{sale}", "/", f"/sales/{sale}/", "/admin/login/"):
        assert raw(shop, f"{path}?from=微信".encode())[0] == 200
    operator = f"Authorization: {shop.as_operator()['Authorization']}".encode()
    wide = "".join(chr(0xFF10 + int(digit)) for digit in str(sale))
    assert raw(shop, f"/api/v1/operator/orders?sale={wide}".encode(), operator)[0] == 200


@pytest.mark.parametrize("text", ["微信".encode(), "微信".encode("gbk"), b"%ff%00%"], ids=ascii)
def test_no_script_or_encoding_anywhere_in_a_request_is_a_500(shop_with, text):
    shop = shop_with(SECKILL_TRUSTED_PROXIES=["127.0.0.0/8"])
    headers = "Accept-Language Authorization Content-Type Cookie Host Idempotency-Key"
    headers += " If-Modified-Since If-None-Match Origin Range Referer X-Forwarded-For"
    for path in (
        b"/api/v1/sales",
        b"/api/v1/orders",
        b"/",
        b"/admin/",
        b"/static/seckill/client.js",
    ):
        requests = [(path + b"/" + text,), (path + b"?" + text + b"=" + text,)]
        requests += [(path, b"%s: %s" % (name.encode(), text)) for name in headers.split()]
        assert [request for request in requests if raw(shop, *request)[0] >= 500] == []
