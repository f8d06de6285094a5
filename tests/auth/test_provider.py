"""Checks that an identity provider's tokens buy, even while it is slow, down or changing keys."""

import asyncio
import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from inventory.common import supervision
from inventory.common.errors import Problem
from loadtests.shop import wait_for
from seckill.auth import jwks
from seckill.auth.tokens import verify_buyer
from seckill.devstack.ports import free_port
from tests.support import code, crash, metric
from tests.tokens import bearer

# The mock provider's own dependencies give these warnings.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def buy(shop, sale, token):
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "k"}
    return code(shop.post(f"/api/v1/sales/{sale}/purchases", headers=headers))


def sign_in(issuer, user):
    """Runs the authorization code flow, as the shop's site would."""
    client = {"client_id": "shop", "redirect_uri": "http://127.0.0.1/back"}
    query = client | {"response_type": "code", "scope": "openid"}
    with httpx.Client(base_url=issuer, trust_env=False, verify=False) as provider:
        back = provider.post("/oauth2/authorize", params=query, data={"sub": user})
        (grant,) = parse_qs(urlsplit(back.headers["location"]).query)["code"]
        form = client | {"grant_type": "authorization_code", "code": grant}
        return provider.post("/oauth2/token", data=form, auth=("shop", "any")).json()["id_token"]


def test_a_real_providers_tokens_buy_across_a_rotation_and_an_outage(
    shop, shop_with, rekey, monkeypatch, caplog
):
    from oidc_provider_mock import run_server_in_thread

    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    monkeypatch.setattr(jwks, "SOONEST_S", 0.1)
    monkeypatch.setattr(jwks, "RAREST_S", 0.5)
    sale, port = shop.create_sale(9), free_port()
    issuer = f"http://127.0.0.1:{port}"
    rekey(
        SECKILL_JWKS_URL=f"{issuer}/jwks", SECKILL_JWT_ISSUER=issuer, SECKILL_JWT_AUDIENCE=["shop"]
    )
    with run_server_in_thread(port):
        gate, ann, bob = shop_with(), sign_in(issuer, "ann"), sign_in(issuer, "bob")
        wait_for(lambda: buy(gate, sale, ann) == 202)
    wait_for(lambda: "No keys came" in caplog.text)
    assert buy(gate, sale, bob) == 202
    with run_server_in_thread(port):  # Each start makes a new key.
        cat = sign_in(issuer, "cat")
        wait_for(lambda: buy(gate, sale, cat) == 202)
    assert buy(gate, sale, ann) in ("unauthenticated", "unavailable")  # Its key is withdrawn.
    assert code(gate.get("/api/v1/orders", headers={"Authorization": f"Bearer {cat}"})) == 200


@contextlib.contextmanager
def serving(keys, *, may_answer):
    fetches = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fetches.append(self.path)
            may_answer.wait()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": keys}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/keys", fetches
        finally:
            may_answer.set()
            server.shutdown()


def test_the_loop_that_fetches_keys_outlives_a_bug_and_is_not_ready_meanwhile(
    shop, shop_with, rekey, monkeypatch
):
    monkeypatch.setattr(jwks, "SOONEST_S", 0.05)
    monkeypatch.setattr(jwks, "RAREST_S", 0.05)
    monkeypatch.setattr(supervision, "RETRY_S", 0.01)
    sale, keys, may_answer = shop.create_sale(9), [], threading.Event()
    may_answer.set()

    def new_token():
        key = ec.generate_private_key(ec.SECP256R1())
        keys[:] = [jwt.get_algorithm_by_name("ES256").to_jwk(key.public_key(), as_dict=True)]
        return jwt.encode({"sub": "a", "aud": "seckill", "exp": time.time() + 600}, key, "ES256")

    new_token()
    with serving(keys, may_answer=may_answer) as (url, _):
        rekey(SECKILL_JWKS_URL=url)
        gate = shop_with()
        with monkeypatch.context() as patch:
            patch.setattr(jwks, "_keys_in", crash)
            token = new_token()
            wait_for(lambda: "sign-in keys" in gate.get("/readyz").json().get("detail", ""))
        wait_for(lambda: buy(gate, sale, token) == 202)
        wait_for(lambda: gate.get("/readyz").is_success)
    assert metric(gate, "seckill_job_failures_total", job_name="sign-in keys") >= 3


def test_a_slow_provider_blocks_nothing_and_no_token_makes_it_fetch(
    shop, shop_with, rekey, monkeypatch
):
    monkeypatch.setattr(jwks, "SOONEST_S", 3600)
    monkeypatch.setattr(jwks, "DEADLINE_S", 3600)
    monkeypatch.setattr("seckill.gate.runtime.PATIENCE_S", 0.01)
    key = ec.generate_private_key(ec.SECP256R1())
    may_answer, sale = threading.Event(), shop.create_sale(9)
    public = jwt.get_algorithm_by_name("ES256").to_jwk(key.public_key(), as_dict=True)
    published = [
        public | {"kid": "good"},
        public | {"kid": "encrypts", "use": "enc"},
        {"kid": "shared", "kty": "oct", "k": "a" * 43},
        {"kid": "odd", "kty": "new"},
    ]

    def token(kid, **changes):
        fields = {"sub": "a", "client_id": "seckill", "iss": "idp", "exp": time.time() + 600}
        return jwt.encode(fields | changes, key, "ES256", {"kid": kid})

    with serving(published, may_answer=may_answer) as (url, fetches):
        rekey(SECKILL_JWKS_URL=url, SECKILL_JWT_ISSUER="idp")
        gate = shop_with()
        assert buy(gate, sale, token("good")) == "unavailable"
        assert code(gate.buy(sale, "with the shop's secret", "k")) == 202
        may_answer.set()
        wait_for(lambda: buy(gate, sale, token("good")) == 202)
        refused = [token(kid) for kid in ("encrypts", "shared", *"0123456789")]
        refused += [token("good", iss="other"), token("good", client_id="other")]
        assert {buy(gate, sale, each) for each in refused} == {"unauthenticated"}
    assert len(fetches) == 1


class Timeline:
    """Runs the fetcher second by second against a provider whose answer the test sets."""

    def __init__(self, monkeypatch):
        self.now, self.fetches, self.url = 0, [], f"http://provider/{id(self)}"
        self.fetcher = jwks.KeyFetcher(self.url)
        self.rotate()
        monkeypatch.setattr(jwks, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(jwks, "_download", self._download)

    def rotate(self):
        self.key = ec.generate_private_key(ec.SECP256R1())
        jwk = jwt.get_algorithm_by_name("ES256").to_jwk(self.key.public_key(), as_dict=True)
        self.body = json.dumps({"keys": [jwk]}).encode()

    def run(self, seconds, each_second=lambda: None):
        """Returns the pauses between the fetches of this time."""
        before = max(0, len(self.fetches) - 1)
        with asyncio.Runner() as runner:
            for _ in range(seconds):
                self.now += 1
                each_second()
                runner.run(self.fetcher.fetch_if_due())
        return [later - earlier for earlier, later in pairwise(self.fetches[before:])]

    async def _download(self, url):
        self.fetches.append(self.now)
        return self.body


def verdict(key):
    try:
        return verify_buyer(bearer(key, "ES256"))
    except Problem as problem:
        return problem.code


def test_keys_are_fetched_ever_more_rarely_until_a_token_needs_a_new_one(rekey, monkeypatch):
    time = Timeline(monkeypatch)
    rekey(SECKILL_JWKS_URL=time.url)
    assert time.run(450) == [9, 18, 36, 72, 120, 120]
    time.rotate()
    assert verdict(time.key) == "unavailable"  # A 401 would sign its buyer out.
    time.run(1)
    assert verdict(time.key) == "ann"
    forged = ec.generate_private_key(ec.SECP256R1())
    assert verdict(forged) == "unauthenticated"
    assert set(time.run(100, lambda: verdict(forged))) == {9}


def test_a_failing_provider_is_asked_ever_more_rarely_whatever_tokens_come(rekey, monkeypatch):
    time, unknown = Timeline(monkeypatch), ec.generate_private_key(ec.SECP256R1())
    rekey(SECKILL_JWKS_URL=time.url)
    time.run(1)
    time.body = b"<html>"
    assert time.run(400, lambda: verdict(unknown)) == [9, 9, 18, 36, 72, 120, 120]
    assert (verdict(time.key), verdict(unknown)) == ("ann", "unavailable")
