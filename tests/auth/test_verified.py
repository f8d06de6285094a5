"""Checks that remembering a verified token never outlasts its expiry or its key."""

import time
from functools import partial

import jwt
import pytest
import time_machine

from inventory.common.errors import Problem
from seckill.auth import tokens, verified

SECRET = "s" * 40


@pytest.fixture
def checks(rekey, monkeypatch):
    """Collects each token that PyJWT is asked about."""
    rekey(SECKILL_JWT_SECRET=SECRET)
    seen, decode = [], tokens._decode
    monkeypatch.setattr(tokens, "_decode", lambda *parts: seen.append(parts[0]) or decode(*parts))
    return seen


def header(buyer="a", secret=SECRET, lasts_s=600.5, **fields):
    """No shortcut takes a token whose expiry has a fraction."""
    fields = {"sub": buyer, "aud": "seckill", "exp": int(time.time()) + lasts_s} | fields
    return b"Bearer " + jwt.encode(fields, secret, headers={"kid": "1"}).encode()


def test_once_a_header_is_known_its_tokens_need_no_pyjwt_unless_they_are_bad(checks, rekey):
    plain = partial(header, lasts_s=600)
    assert [tokens.verify_buyer(plain(buyer)) for buyer in "abc"] == list("abc")
    assert tokens.verify_buyer(plain("d", aud="account", azp="seckill")) == "d"
    assert len(checks) == 1
    for bad in (plain(secret="t" * 40), plain(aud="shop"), plain(is_anonymous=True), plain("")):
        with pytest.raises(Problem):
            tokens.verify_buyer(bad)
    rekey(SECKILL_JWT_SECRET="t" * 40)
    with pytest.raises(Problem, match="signature"):
        tokens.verify_buyer(plain("e"))


def test_a_token_is_verified_once_and_still_expires(checks):
    sent = header()
    assert ([tokens.verify_buyer(sent) for _ in range(3)], len(checks)) == (["a"] * 3, 1)
    with time_machine.travel(time.time() + 601), pytest.raises(Problem, match="expired"):
        tokens.verify_buyer(sent)


def test_a_withdrawn_key_takes_its_tokens_along(checks, rekey):
    tokens.verify_buyer(sent := header())
    rekey(SECKILL_JWT_SECRET="t" * 40)
    with pytest.raises(Problem, match="signature"):
        tokens.verify_buyer(sent)


def test_only_so_many_are_kept(checks, monkeypatch):
    monkeypatch.setattr(verified, "GENERATION", 2)
    sent = [header(buyer) for buyer in "abcdef"]
    for each in (*sent, sent[-1], sent[0]):
        tokens.verify_buyer(each)
    assert len(checks) == 7
