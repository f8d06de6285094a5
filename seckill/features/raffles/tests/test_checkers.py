"""An operator who knows the seed and every past round forges draws, which both checkers refuse.

Each forgery has the hashes and the places that follow from it, so only its own check can find it.
"""

import hashlib
import io
import json
import uuid
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from loadtests.stand_ins.beacon import BeaconStandIn
from seckill.features.raffles import beacon, formula
from seckill.features.raffles.management.commands import verify_draw
from seckill.features.raffles.tests.in_a_browser import check_in_a_browser

URL = "http://127.0.0.1/api/v1/sales/7/draw"
SEED = "5e" * 32
IDS = [str(uuid.UUID(int=0xABC + number)) for number in range(4)]
# quicknet really signed round 1000 so. It is the planned round of a draw at DRAW_AT.
SIGNATURE = (
    "b44679b9a59af2ec876b1a6b1ad52ea9b1615fc3982b1957"
    "6350f93447cb1125e342b73a8dd2bacbe47e4b6b63ed5e39"
)
DRAW_AT = formula.time_of(1000) - timedelta(seconds=15)


def digest(text):
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def after(seconds):
    return (DRAW_AT + timedelta(seconds=seconds)).isoformat()


def listed(**changes_of_the_first):
    entries = [{"id": each, "sku": "M", "quantity": 1, "won": False} for each in IDS]
    return [entries[0] | changes_of_the_first, *entries[1:]]


def forged(entries=None, used=(), **changes):
    entries = entries or listed()
    used = {
        "chain": formula.QUICKNET,
        "planned_round": 1000,
        "round": 1000,
        "signature": SIGNATURE,
    } | dict(used)
    used.setdefault("randomness", formula.randomness_of(used["signature"]))
    draw = {
        "state": "drawn",
        "draw_at": after(0),
        "published_at": after(1),
        "seed": SEED,
        "seed_hash": digest(changes.get("seed", SEED)),
        "list_hash": digest("".join(f"{e['id']} {e['quantity']} {e['sku']}\n" for e in entries)),
        "beacon": used,
        "count": len(entries),
        "entries": entries,
        "next": None,
    } | changes
    prefix = f"{draw['seed']}:{draw['list_hash']}:{used['randomness'] if draw['beacon'] else ''}:"
    for sku in {entry["sku"] for entry in entries}:
        line = [entry for entry in entries if entry["sku"] == sku]
        for place, entry in enumerate(sorted(line, key=lambda e: digest(prefix + e["id"])), 1):
            entry.setdefault("place", place)
    return draw


@pytest.fixture
def verify(monkeypatch):
    """Runs the command on a document, and returns what it prints."""

    def run(draw, *options):
        def urlopen(url, timeout):
            assert url.partition("?")[0] == URL
            return io.BytesIO(json.dumps(draw).encode())

        monkeypatch.setattr(verify_draw, "urlopen", urlopen)
        call_command("verify_draw", "--url", URL, *options, stdout=(said := io.StringIO()))
        return said.getvalue()

    return run


@pytest.fixture
def with_round(monkeypatch):
    """Forges a draw with the true signature of any round."""
    with BeaconStandIn() as stand_in:
        monkeypatch.setattr(beacon, "PUBLIC_KEY", stand_in.public_key)

        def forge(number, planned=1000, **changes):
            signature = stand_in.signature_of(number)
            used = {"round": number, "planned_round": planned, "signature": signature}
            return forged(used=used, **changes)

        yield forge


def test_a_real_round_has_one_signature_in_one_spelling():
    assert beacon.is_signature_of(1000, SIGNATURE)
    assert not beacon.is_signature_of(1001, SIGNATURE)
    infinity, negated = "c0" + "00" * 47, "9" + SIGNATURE[1:]
    spellings = [SIGNATURE.upper(), f"{SIGNATURE} ", f"{SIGNATURE}00", "3" + SIGNATURE[1:]]
    for wrong in ("", "00", "zz", "签", "ab" * 48, infinity, negated, SIGNATURE[:-2], *spellings):
        assert not beacon.is_signature_of(1000, wrong), wrong


def test_both_checkers_confirm_a_draw_with_a_real_round(verify):
    draw = forged(listed(won=True, sku="大 码 👟"))
    said = verify(draw)
    assert draw["list_hash"] in said
    assert said.count("only the operator says") == 2
    own = {"id": IDS[0], "created_at": after(-60)}
    checked = check_in_a_browser(draw, own=own, drawAt=after(0), hasBeacon=True)
    assert [checked[name] for name in ("problem", "count", "place", "sku", "won")] == [
        None,
        4,
        1,
        "大 码 👟",
        True,
    ]


@pytest.mark.parametrize(
    ("draw_at", "published_at", "planned", "due"),
    [
        (0, 1, 1000, 1000),
        (0.000001, 1, 1001, 1001),
        (0, 12, 1000, 1000),
        (0, 12.000001, 1000, 1005),
        (0, 300, 1000, 1100),
    ],
)
def test_the_times_allow_exactly_one_round(verify, with_round, draw_at, published_at, planned, due):
    times = {"draw_at": after(draw_at), "published_at": after(published_at)}
    right = with_round(due, planned, **times)
    assert ("The list was late" in verify(right)) == (due != planned)
    assert check_in_a_browser(right)["problem"] is None
    for used, claimed in ((due + 1, planned), (due - 1, planned), (due + 1, due + 1), (due, 7)):
        wrong = with_round(used, claimed, **times)
        with pytest.raises(CommandError, match="round must be"):
            verify(wrong)
        assert check_in_a_browser(wrong)["problem"] == "draw_differs"


FORGERIES = {
    "merged by an ID": (forged(listed(id=f"{uuid.UUID(int=1)} 1 M\n{IDS[0]}")), r"\.id"),
    "merged by a SKU": (forged(listed(sku=f"M\n{uuid.UUID(int=1)} 1 M")), r"\.sku"),
    "an ID ends a line": (forged(listed(id=f"{IDS[0]}\n")), r"\.id"),
    "an ID in capitals": (forged(listed(id=IDS[0].upper())), r"\.id"),
    "an ID twice": (forged(listed(id=IDS[1], sku="S")), "twice"),
    "a SKU in a quantity": (forged(listed(quantity="1 Big")), r"\.quantity"),
    "a SKU as a number": (forged(listed(sku=42)), r"\.sku"),
    "no quantity": (forged(listed(quantity=0)), r"\.quantity"),
    "a place as a word": (forged(listed(sku="S", place=True)), r"\.place"),
    "a gap in the places": (forged(listed(sku="S", place=2)), "places"),
    "won as a word": (forged(listed(won="no")), r"\.won"),
    "a count too low": (forged(count=3), "more entries"),
    "a count too high": (forged(count=5), "fewer entries"),
    "pages without end": (forged(count=9, next="http://127.0.0.1/other?after=1"), "twice"),
    "empty pages without end": (forged(next=f"{URL}?after=1") | {"entries": []}, "empty"),
    "a seed with more": (forged(seed=f"{SEED}:"), r"\.seed"),
    "a time with no zone": (forged(draw_at=after(0)[:19]), r"\.draw_at"),
    "the end of time": (forged(draw_at="9999-12-31T23:59:59Z"), "out of range"),
    "another chain": (forged(used={"chain": "00" * 32}), "chain"),
    "a signature of a byte": (forged(used={"signature": "00"}), "not quicknet's"),
    "chosen randomness": (forged(used={"randomness": "00" * 32}), "randomness"),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_both_checkers_refuse_a_forgery(verify, name):
    draw, finding = FORGERIES[name]
    with pytest.raises(CommandError, match=finding):
        verify(draw)
    assert check_in_a_browser(draw)["problem"] == "draw_differs"


def test_half_a_surrogate_pair_cannot_give_an_entry_a_variant_of_its_own(verify):
    entries = [entry | {"sku": "\ud800"} for entry in listed()]
    hashed = digest("".join(f"{each} 1 \ufffd\n" for each in IDS))
    draw = forged([entries[0] | {"sku": "\ud801"}, *entries[1:]], list_hash=hashed)
    with pytest.raises(CommandError, match="valid draw"):
        verify(draw)
    assert check_in_a_browser(draw)["problem"] == "draw_differs"


def test_the_command_trusts_no_key_but_quicknets(verify):
    with BeaconStandIn() as stand_in:
        used = {"signature": stand_in.signature_of(1000), "public_key": stand_in.public_key}
    with pytest.raises(CommandError, match="not quicknet's"):
        verify(forged(used=used))


def test_what_was_noted_finds_what_was_changed_afterwards(verify, with_round):
    honest = with_round(1000)
    noted = ["--list-hash", f" {honest['list_hash'].upper()}", "--round", "1000"]
    assert "only the operator says" not in verify(honest, *noted)
    moved = with_round(1100, 1100, draw_at=after(300), published_at=after(301))
    late, without_a_beacon = with_round(1100, published_at=after(300)), forged(beacon=None)
    for changed in (moved, late, without_a_beacon, with_round(1000, entries=listed()[1:])):
        verify(changed)
        with pytest.raises(CommandError, match="not the one that you noted"):
            verify(changed, *noted)
    for changed in (moved, without_a_beacon):
        assert check_in_a_browser(changed, drawAt=after(0), hasBeacon=True)["problem"]


def test_an_option_is_never_ignored(verify):
    with pytest.raises(CommandError, match="not the one that you noted"):
        verify(forged(), "--list-hash", "")
    with pytest.raises(CommandError, match="give --url"):
        call_command("verify_draw", "--seed", SEED, "--seed-hash", digest(SEED), "--round", "1")


def test_a_buyer_who_entered_in_time_must_be_in_the_list():
    def problem(entered_at):
        own = {"id": str(uuid.UUID(int=1)), "created_at": after(entered_at)}
        return check_in_a_browser(forged(), own=own)["problem"]

    assert (problem(-1), problem(0)) == ("draw_differs", None)
