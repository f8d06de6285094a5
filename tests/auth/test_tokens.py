"""Checks which buyers' tokens are accepted, since a forged one would buy in another's name."""

import base64
import json
import time
from functools import partial

import hypothesis
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa, x25519
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from hypothesis import strategies as st

from inventory.common.errors import Problem
from seckill.auth import tokens
from seckill.auth.tokens import verify_buyer, verifying_keys
from seckill.management.startup import check_configuration, warn_about_secrets
from tests.support import code
from tests.tokens import bearer, claims, public_pem

P256 = ec.generate_private_key(ec.SECP256R1())


pytestmark = pytest.mark.usefixtures("rekey")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"aud": ["shop", "seckill"]},
        {"iat": time.time() + 3600, "role": "x"},
        {"nbf": 1},
        {"aud": None, "client_id": "seckill"},
        {"aud": "account", "azp": "seckill"},
        {"aud": None, "azp": "seckill", "is_anonymous": False},
        {"firebase": {"sign_in_provider": "password"}},
        {"amr": ["authenticated", {"method": "password"}]},
        {"firebase": "yes", "amr": 1},
        {"groups": "x" * 12_000},
        {"exp": time.time() + 3600.5},
        {"headers": {"kid": "2027"}},
    ],
)
def test_good_tokens(settings, changes):
    assert verify_buyer(bearer(settings.SECKILL_JWT_SECRET, **changes)) == "ann"


@pytest.mark.parametrize("headers", [None, {"kid": "passes the shortcut by"}])
def test_a_token_may_come_thirty_seconds_early_but_not_late(settings, headers, time_machine):
    time_machine.move_to(2_000_000_000, tick=False)
    signed = partial(bearer, settings.SECKILL_JWT_SECRET, headers=headers)
    assert verify_buyer(signed(nbf=2_000_000_029)) == "ann"
    for changes in ({"nbf": 2_000_000_031}, {"exp": 1_999_999_999}):
        with pytest.raises(Problem):
            verify_buyer(signed(**changes))


def test_without_a_provider_the_issuer_is_asked_of_the_shops_tokens(settings, rekey):
    rekey(SECKILL_JWT_ISSUER="shop", SECKILL_JWT_AUDIENCE=["a", "b"])
    assert verify_buyer(bearer(settings.SECKILL_JWT_SECRET, iss="shop", aud="b")) == "ann"
    assert verify_buyer(b"Bearer " + tokens.issue_session("x")[0].encode()) == "seckill:x"
    for changes in ({"aud": "b"}, {"iss": "shop"}):
        with pytest.raises(Problem):
            verify_buyer(bearer(settings.SECKILL_JWT_SECRET, **changes))


def test_the_header_and_the_subject_as_shops_write_them(settings):
    header = bearer(settings.SECKILL_JWT_SECRET, sub=42)
    assert verify_buyer(header.replace(b"Bearer ", b" bearer  ") + b" ") == "42"


@pytest.mark.parametrize(
    "changes",
    [
        *({"exp": value} for value in (None, 1, "soon", [], float("inf"), float("nan"), True)),
        *({"aud": value} for value in (None, "shop", ["shop"], 1)),
        *({"sub": value} for value in (None, "", "x" * 256, "a\0", "\ud800", True, 1.5, ["a"])),
        {"sub": "seckill:user:1"},
        {"nbf": 2**40},
        {"aud": "shop", "client_id": "seckill"},
        {"aud": None, "client_id": "shop"},
        {"headers": {"crit": ["unknown"]}},
    ],
    ids=lambda changes: ascii(changes)[:16],
)
def test_a_token_with_a_bad_field_is_refused(settings, changes):
    with pytest.raises(Problem) as refused:
        verify_buyer(bearer(settings.SECKILL_JWT_SECRET, **changes))
    assert refused.value.code == "unauthenticated"


NAMES = ["sub", "aud", "azp", "client_id", "exp", "nbf", "iat", "jti", "iss", "amr", "firebase"]
VALUES = [None, 0, 1, 2**40, 1.5, True, "", "x", "seckill", ["seckill"], ["x"], [], {}]
MARKS = ["anon@x", ["unauthenticated"], {"sign_in_provider": "anonymous"}]


@hypothesis.settings(derandomize=True, database=None, max_examples=600)
@hypothesis.given(
    st.dictionaries(
        st.sampled_from([*NAMES, "is_anonymous"]), st.sampled_from(VALUES + MARKS), max_size=3
    ),
    st.sampled_from(["HS256", "ES256"]),
)
def test_the_shortcut_accepts_only_what_pyjwt_accepts(changes, algorithm):
    private, public = (b"s" * 32,) * 2 if algorithm == "HS256" else (P256, P256.public_key())
    token = bearer(private, algorithm, **changes).removeprefix(b"Bearer ")
    key = tokens.Key(public, algorithm)
    found = tokens._shortcut_for(key)[0].verify(token)
    if found or not changes:
        fields = tokens._decode(token, key)
        assert found == (fields.get("sub"), fields["exp"])


def test_bad_signatures(settings):
    good = bearer(settings.SECKILL_JWT_SECRET)
    head, _, signature = good.split(b".")
    other = base64.urlsafe_b64encode(json.dumps(claims(sub="bob")).encode()).rstrip(b"=")
    nested = base64.urlsafe_b64encode(b"[" * 5000)
    forged = [bearer("x" * 64), bearer(None, "none"), bearer(settings.SECKILL_JWT_SECRET, "HS512")]
    forged += [b".".join([head, other, signature]), good[:-2], good.rpartition(b".")[0] + b"."]
    for header in [
        *forged,
        b"",
        b"Bearer",
        b"Bearer \xff",
        b"Basic a",
        b"Bearer %s.e30.AA" % nested,
    ]:
        with pytest.raises(Problem):
            verify_buyer(header)


@pytest.mark.parametrize(
    ("algorithm", "generate"),
    [
        ("RS256", lambda: rsa.generate_private_key(65537, 2048)),
        ("ES256", lambda: ec.generate_private_key(ec.SECP256R1())),
        ("ES384", lambda: ec.generate_private_key(ec.SECP384R1())),
        ("ES512", lambda: ec.generate_private_key(ec.SECP521R1())),
        ("ES256K", lambda: ec.generate_private_key(ec.SECP256K1())),
        ("EdDSA", ed448.Ed448PrivateKey.generate),
        ("EdDSA", ed25519.Ed25519PrivateKey.generate),
    ],
)
def test_a_public_key_verifies_its_own_tokens_alone(settings, algorithm, generate):
    key, secret = generate(), settings.SECKILL_JWT_SECRET
    pem = public_pem(key)
    settings.SECKILL_JWT_SECRET, settings.SECKILL_JWT_PUBLIC_KEY = None, pem.replace("\n", "\\n")
    assert verify_buyer(bearer(key, algorithm)) == "ann"
    for header in (bearer(generate(), algorithm), bearer(secret), bearer(P256, "ES256")):
        with pytest.raises(Problem):
            verify_buyer(header)


def test_every_session_of_a_user_is_the_same_buyer(shop):
    user, sale = User.objects.create_user("ann", password="pw"), shop.create_sale(5)
    answers = []
    for name in ("ann", " ａｎｎ "):
        session = shop.post("/api/v1/sessions", json={"username": name, "password": "pw"}).json()
        assert session["buyer"] == f"seckill:user:{user.pk}"
        headers = {"Authorization": f"Bearer {session['token']}", "Idempotency-Key": f"{len(name)}"}
        answers.append(code(shop.post(f"/api/v1/sales/{sale}/purchases", headers=headers)))
    assert answers == [202, "limit_reached"]


def test_without_the_demo_there_are_no_guests_and_no_sandbox(shop):
    for body in (None, {}, {"username": "operator", "password": "wrong"}):
        assert code(shop.post("/api/v1/sessions", json=body)) == "unauthenticated"
    assert code(shop.post("/api/v1/sandbox/orders/1/pay")) == "not_found"
    assert "sandbox" not in shop.get(f"/sales/{shop.create_sale(1)}/").text


@pytest.mark.parametrize(
    ("name", "generate"),
    [
        ("SECKILL_JWT_PUBLIC_KEY", lambda: public_pem(ec.generate_private_key(ec.SECP224R1()))),
        ("SECKILL_JWT_PUBLIC_KEY", lambda: public_pem(x25519.X25519PrivateKey.generate())),
        ("SECKILL_JWT_PUBLIC_KEY", lambda: "not a key"),
        ("SECKILL_JWT_SECRET", lambda: public_pem(P256)),
    ],
)
def test_a_key_that_cannot_verify_is_refused_at_start_up(settings, name, generate):
    setattr(settings, name, generate())
    with pytest.raises(ImproperlyConfigured, match=f"^{name}"):
        check_configuration()


@pytest.mark.parametrize(
    ("name", "generate"),
    [
        ("SECKILL_JWT_SECRET", lambda: "a"),
        ("SECRET_KEY", lambda: "change me"),
        ("SECKILL_WEBHOOK_SECRET", lambda: "whsec_YQ=="),
        ("SECKILL_PAYMENT_SECRET", lambda: "YWJjZA"),
        ("SECKILL_JWT_PUBLIC_KEY", lambda: public_pem(rsa.generate_private_key(65537, 1024))),
    ],
)
def test_a_weak_secret_gets_a_warning_at_start_up(settings, caplog, name, generate):
    warn_about_secrets()
    assert caplog.messages == []
    setattr(settings, name, generate())
    verifying_keys.cache_clear()
    warn_about_secrets()
    (warning,) = caplog.messages
    assert name in warning


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"is_anonymous": True}, "anonymous"),
        ({"is_anonymous": "True"}, "anonymous"),
        ({"firebase": {"identities": {}, "sign_in_provider": "anonymous"}}, "anonymous"),
        ({"sub": "anon@0b9f3c1e-6f0a-4c57-9d55-3f1c2a7e8b44"}, "anonymous"),
        ({"amr": ["unauthenticated"]}, "anonymous"),
        ({"aud": "account", "azp": "another"}, "azp"),
        ({"groups": "x" * 12_300}, "16,384 bytes"),
    ],
)
def test_a_refused_token_is_told_the_cause(settings, changes, cause):
    with pytest.raises(Problem, match=cause):
        verify_buyer(bearer(settings.SECKILL_JWT_SECRET, **changes))


def test_an_anonymous_sub_is_refused_under_any_buyer_claim_and_an_email_is_not(settings, rekey):
    signed = partial(bearer, settings.SECKILL_JWT_SECRET, phone="f00d")
    assert verify_buyer(signed(sub="anon@shop.example")) == "anon@shop.example"
    rekey(SECKILL_JWT_BUYER_CLAIM="phone")
    with pytest.raises(Problem, match="anonymous"):
        verify_buyer(signed(sub="anon@0b9f3c1e-6f0a-4c57-9d55-3f1c2a7e8b44"))
