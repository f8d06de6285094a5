import contextlib
import json
import os
import re
import socket
import subprocess
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from inventory.common.errors import Code, Problem
from loadtests.nginx import shipped_nginx
from loadtests.shop import Shop, wait_for
from seckill.devstack.nginx import fetched_nginx, nginx_program
from seckill.devstack.ports import free_port
from seckill.preflight import services
from tests.deployment import ROOT
from tests.support import code, ordered, win


@pytest.fixture
def nginx(tmp_path, secrets):
    with contextlib.ExitStack() as running:

        def start(*upstreams, changes=()):
            url = running.enter_context(shipped_nginx(tmp_path, *upstreams, changes=changes))
            return running.enter_context(Shop(url, secrets))

        yield start


@contextlib.contextmanager
def echo():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"port": server.server_port, **self.headers}).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def is_contract(response, expected):
    return code(response) == expected and response.json() == Problem(Code(expected)).document()


def test_it_balances_and_overwrites_forwarded_headers(nginx):
    forged = {
        "X-Forwarded-For": "1.2.3.4",
        "X-Forwarded-Proto": "https",
        "Forwarded": "for=1.2.3.4",
    }
    with echo() as first, echo() as second:
        front = nginx(first, second)
        seen = [front.get("/", headers=forged).json() for _ in range(6)]
    assert len({request["port"] for request in seen}) == 2
    assert (seen[0]["X-Forwarded-For"], seen[0]["X-Forwarded-Proto"]) == ("127.0.0.1", "http")
    assert "Forwarded" not in seen[0]


def test_a_campus_behind_one_address_buys_although_one_web_server_is_down(nginx, gate_urls):
    front = nginx(*gate_urls, f"http://127.0.0.1:{free_port()}")
    sale = front.create_sale(300)
    assert len({win(front, sale, f"student-{n}") for n in range(300)}) == 300


def test_its_own_errors_follow_the_contract(nginx):
    front = nginx(f"http://127.0.0.1:{free_port()}")
    assert is_contract(front.buy(1, "a", "k"), "unavailable")
    assert is_contract(front.post("/api/v1/sessions", content=b"x" * 16385), "too_large")
    for path in (
        "/api/v1/operator/sales",
        "/api/v1/payments/stripe",
        "/admin/inventory/sale/import/",
    ):
        assert is_contract(front.post(path, content=b"x" * 100_000), "unavailable")  # Passed on.
    assert is_contract(front.get("/", headers={"X-Large": "x" * 21_000}), "invalid_request")
    for path in ("/metrics", "/%6detrics", "//metrics", "/x/%2e%2e/metrics"):
        assert is_contract(front.get(f"{front.base_url}{path}"), "not_found")


@pytest.mark.parametrize(("rate", "burst"), [("1000r/s", "10000 "), ("30000r/s", "100000 ")])
def test_it_limits_by_address_and_for_the_whole_server(nginx, gate_urls, rate, burst):
    front = nginx(*gate_urls, changes=[(f"={rate}", "=1r/m"), (f"burst={burst}", "burst=2 ")])
    *passed, refused = (front.get("/healthz") for _ in range(4))
    assert [answer.status_code for answer in passed] == [200] * 3
    assert is_contract(refused, "rate_limited")
    assert refused.headers["retry-after"] == "1"
    address = ("127.0.0.1", front.base_url.port)
    with socket.create_connection(address, source_address=("127.0.0.2", 0)) as neighbour:
        neighbour.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert neighbour.recv(12).endswith(b"200" if rate == "1000r/s" else b"429")


@pytest.mark.parametrize(("rate", "burst"), [("1000r/s", "10000 "), ("30000r/s", "100000 ")])
def test_a_crowd_at_its_limit_leaves_payments_and_operators_alone(nginx, shop, rate, burst):
    sale = shop.create_sale(1)
    order = ordered(shop, sale, "a")
    changes = [(f"={rate}", "=1r/m"), (f"burst={burst}", "burst=2 ")]
    front = nginx(str(shop.base_url), changes=changes)
    assert [code(front.get("/healthz")) for _ in range(4)][-1] == "rate_limited"
    assert {code(front.pay(order)) for _ in range(5)} == {200}
    assert code(front.operate("POST", f"sales/{sale}/pause")) == 200
    assert code(front.get("/admin/login/")) == 200


def test_sale_state_is_cached_for_less_than_a_second(nginx, gate_urls):
    front, hits = nginx(*gate_urls), []
    path = f"/api/v1/sales/{front.create_sale(5)}"

    def refreshed_after_a_hit():
        asked_at, response = time.time(), front.get(path)
        assert asked_at - datetime.fromisoformat(response.json()["server_time"]).timestamp() < 1.01
        hits.append(response.headers["x-cache"] == "HIT")
        return any(hits) and not hits[-1]

    wait_for(refreshed_after_a_hit, 10)


def test_the_shipped_file_loads_and_an_older_nginx_needs_one_word_less(tmp_path, gate_urls):
    def loads(text, version):
        program = nginx_program(
            fetched_nginx(version), tmp_path, text.replace("/tmp/", f"{tmp_path}/"), 0
        )
        return subprocess.run([*program.command, "-t"], capture_output=True).returncode == 0

    text = (ROOT / "deploy/nginx.conf").read_text()
    text = text.replace("listen 8080", f"listen 127.0.0.1:{free_port()}").replace(
        "web:", "localhost:"
    )
    assert (loads(text, "*"), loads(text, "1.22.*")) == (True, False)
    assert loads(text.replace(" resolve ", " "), "1.22.*")
    with shipped_nginx(tmp_path, *gate_urls, version="1.22.*") as url:
        assert httpx.get(f"{url}/readyz").status_code == 200


def test_it_keeps_a_pages_files_and_each_language_apart(nginx, shop):
    proxy = nginx(str(shop.base_url))
    page = f"/sales/{shop.create_sale(1)}/"
    for language in ("en", "zh-hans", "en"):
        html = proxy.get(page, headers={"Accept-Language": language}).text
        assert f'<html lang="{language}"' in html
    script = re.search(r'src="(/static/[^"]+)"', html)[1]
    assert [proxy.get(script).headers["x-cache"] for _ in range(2)] == ["MISS", "HIT"]


def test_it_keeps_a_campaigns_page_and_programme(nginx, shop):
    proxy, campaign = nginx(str(shop.base_url)), shop.create_campaign(None)
    shop.create_sale(1, campaign=campaign)
    for path in (f"/campaigns/{campaign}/", f"/api/v1/campaigns/{campaign}"):
        wait_for(lambda path=path: proxy.get(path).raise_for_status().headers["x-cache"] == "HIT")


def test_a_token_of_16_kib_and_a_long_list_of_buyers_pass(nginx, gate_urls):
    front = nginx(*gate_urls)
    front.claims["ann"] = {"groups": "x" * 12_150}
    assert 16_300 < len(front.as_buyer("ann")["Authorization"]) <= len("Bearer ") + 16_384
    order = ordered(front, front.create_sale(1), "ann")
    assert code(front.cancel("ann", order["id"])) == 200
    many = {"buyers": [f"{n:0100}" for n in range(1000)], "reason": "-", "dry_run": True}
    assert code(front.operate("POST", "buyers/block", many)) == 200


@pytest.mark.parametrize("named", ["", "10.0.0.0/8, 127.0.0.1"], ids=["unnamed", "named"])
def test_behind_a_proxy_each_buyer_has_their_own_address_or_preflight_says_why_not(
    tmp_path, secrets, settings, named
):
    (tmp_path / "proxies").mkdir()
    lines = subprocess.check_output(
        ROOT / "deploy/nginx-proxies", env=os.environ | {"SECKILL_TRUSTED_PROXIES": named}
    )
    (tmp_path / "proxies/all.conf").write_bytes(lines)
    with echo() as upstream, contextlib.ExitStack() as running:
        behind = running.enter_context(shipped_nginx(tmp_path, upstream, edge_secret="any"))
        (folder := tmp_path / "balancer").mkdir()
        forwards = ("X-Forwarded-For $remote_addr", 'X-Forwarded-For "9.9.9.9, 203.0.113.7"')
        balancer = running.enter_context(shipped_nginx(folder, behind, changes=[forwards]))
        settings.SECKILL_PUBLIC_URL = balancer
        seen = httpx.get(f"{balancer}/any").json()["X-Forwarded-For"]
        found = [each.check for each in services.check()]
        assert "seckill-proxy" not in httpx.get(f"{behind}/healthz").headers
    assert (seen, found) == (("203.0.113.7", []) if named else ("127.0.0.1", ["proxies"]))
