"""Checks that remembering a verified token never outlasts its expiry or its key."""

import time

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


def header(buyer="a"):
    """Makes a header whose token has a `kid`, so that it skips the shortcut for plain tokens."""
    fields = {"sub": buyer, "aud": "seckill", "exp": int(time.time()) + 600}
    return b"Bearer " + jwt.encode(fields, SECRET, headers={"kid": "1"}).encode()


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
