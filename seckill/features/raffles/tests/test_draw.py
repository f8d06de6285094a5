import random
import uuid
from collections import Counter
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from inventory.models import Sale, Variant
from loadtests.stand_ins.beacon import BeaconStandIn
from orders.models import Draw, Entry
from seckill.features.raffles import draw as drawing
from seckill.features.raffles import formula, urls
from seckill.features.raffles.jobs import make_offers
from seckill.features.raffles.tests.checker_from_the_manual import faults
from seckill.features.raffles.tests.in_a_browser import check_in_a_browser
from seckill.monitoring.conditions import all_warnings
from tests import support
from tests.entries import draw, enter, holders, make_due, published, raffle, states
from tests.state_machine import Crash, Crashes


@pytest.fixture
def beacon(settings, monkeypatch):
    """Its clock and the draw's are both moved on by `beacon.ahead_s`."""
    with BeaconStandIn() as stand_in:
        settings.SECKILL_BEACON_URL = stand_in.url
        monkeypatch.setattr("seckill.features.raffles.beacon.PUBLIC_KEY", stand_in.public_key)
        monkeypatch.setattr(
            drawing, "database_now", lambda: timezone.now() + timedelta(seconds=stand_in.ahead_s)
        )
        yield stand_in


def fill(sale, dice, count, variants=1):
    """Gives a raffle a seed and entries that depend only on the dice."""
    Sale.objects.filter(pk=sale).update(seed=dice.randbytes(32).hex())
    terms = {
        "sale_id": sale,
        "number": 1,
        "quantity": 1,
        "state": "entered",
        "created_at": timezone.now(),
    }
    Entry.objects.bulk_create(
        Entry(
            public_id=uuid.UUID(bytes=dice.randbytes(16)),
            buyer=f"b{n}",
            variant=n % variants,
            **terms,
        )
        for n in range(count)
    )


def verify(shop, sale, *options):
    call_command("verify_draw", "--url", f"{shop.base_url}/api/v1/sales/{sale}/draw", *options)


def test_the_draw_is_uniform_over_the_order_of_entering(shop):
    """Ten entries meet in each of 100 variants, and each variant is a draw of its own."""
    dice, cells = random.Random(7), Counter()
    for _ in range(10):
        sale = raffle(shop, dict.fromkeys(map(str, range(100)), 0))
        fill(sale, dice, 1000, variants=100)
        make_due(sale)
        drawing.draw_raffles()
        drawn = Entry.objects.filter(sale=sale).values_list("buyer", "rank")
        cells.update((int(buyer[1:]) // 100, rank) for buyer, rank in drawn)
    assert len(cells) == 100
    # This is chi-squared for 81 degrees of freedom at p = 0.001, times 10/9 for permutations.
    assert sum((count - 100) ** 2 / 100 for count in cells.values()) < 126.1 * 10 / 9


def test_the_command_confirms_a_list_of_several_pages(shop, monkeypatch, capsys):
    for module in (drawing, urls):
        monkeypatch.setattr(module, "PAGE", 7)
    sale, other = raffle(shop, {"S": 2, "大 码": 1}), raffle(shop, 1)
    for number in range(21):
        enter(shop, sale, f"b{number}", sku=["S", "大 码"][number % 2])
        enter(shop, other, f"b{number}")
    noted = shop.sale(sale)["seed_hash"]
    draw(sale)
    verify(shop, sale, "--seed-hash", noted)
    said = capsys.readouterr().out
    assert "all 21 entries" in said
    assert "have won: 3. Entries ahead of a winner that have not: 0." in said
    assert "could have chosen the winners" in said
    with pytest.raises(CommandError, match="not the one that you noted"):
        verify(shop, sale, "--seed-hash", "00")
    with pytest.raises(CommandError, match="404"):
        verify(shop, other)


def test_a_page_starts_after_an_id_and_after_nothing_else(shop):
    sale = raffle(shop, 1)
    fill(sale, random.Random(1), 3)
    draw(sale)
    first, *others = Entry.objects.order_by("pk")

    def page(after):
        return shop.get(f"/api/v1/sales/{sale}/draw", params={"after": after, "utm": "x"})

    listed = [entry["id"] for entry in page(f" {first.pk} ").json()["entries"]]
    assert listed == [str(entry.public_id) for entry in others]
    assert len(page("").json()["entries"]) == len(page(0).json()["entries"]) == 3
    for wrong in ("abc", "-1", 2**63):
        refused = page(wrong)
        assert refused.status_code == 400
        assert refused.json()["errors"] == {"after": ["This is not an ID."]}


@pytest.mark.parametrize(
    ("cheat", "finding"),
    [
        (lambda: Entry.objects.filter(rank=0).update(rank=-99), "places"),
        (lambda: Entry.objects.filter(rank=0).delete(), "list does not match"),
        (lambda: Entry.objects.filter(rank=0).update(quantity=2), "list does not match"),
        (lambda: Sale.objects.update(seed="00" * 32), "places"),
    ],
)
def test_the_command_finds_a_draw_that_was_tampered_with(shop, cheat, finding):
    sale = raffle(shop, 1)
    fill(sale, random.Random(1), 12)
    draw(sale)
    cheat()
    with pytest.raises(CommandError, match=finding):
        verify(shop, sale)


def test_the_list_is_public_before_its_round_and_the_draw_waits_for_it(shop, beacon, capsys):
    sale = raffle(shop, 1)
    for buyer in "ab":
        enter(shop, sale, buyer)
    draw(sale)
    early = published(shop, sale)
    assert (early["state"], early["seed"], early["entries"][0]["place"]) == (
        "awaiting_beacon",
        None,
        None,
    )
    assert (beacon.served, holders(sale), all_warnings_about_draws()) == ([], [], [])
    with pytest.raises(CommandError, match="waits for the beacon") as waiting:
        verify(shop, sale)
    noted = str(waiting.value).split()[-4:]
    assert noted == ["--list-hash", early["list_hash"], "--round", str(early["beacon"]["round"])]
    beacon.ahead_s = 20
    drawing.draw_raffles()
    final = published(shop, sale)
    assert (final["list_hash"], final["beacon"]["round"]) == (
        early["list_hash"],
        early["beacon"]["planned_round"],
    )
    verify(shop, sale, "--beacon-url", beacon.url, *noted)
    said = capsys.readouterr().out
    assert "The relay confirms" in said
    assert "only the operator says" not in said
    beacon.changes.update(signature=beacon.signature_of(1))
    with pytest.raises(CommandError, match="not quicknet's"):
        verify(shop, sale, "--beacon-url", beacon.url)


def signed(signature):
    return {"signature": signature, "randomness": formula.randomness_of(signature)}


def all_warnings_about_draws():
    return [text for text in all_warnings() if "draw" in text]


@pytest.mark.parametrize(
    "trouble",
    [
        lambda beacon, settings: setattr(beacon, "status", 503),
        lambda beacon, settings: beacon.changes.update(round=1),
        lambda beacon, settings: beacon.changes.update(randomness="00"),
        lambda beacon, settings: beacon.changes.update(signature="", randomness=""),
        lambda beacon, settings: beacon.changes.update(signed("00")),
        lambda beacon, settings: beacon.changes.update(signed(beacon.signature_of(1))),
        lambda beacon, settings: setattr(settings, "SECKILL_BEACON_URL", ""),
    ],
    ids=["down", "another round", "false randomness", "empty", "a byte", "old", "setting removed"],
)
def test_without_its_round_the_draw_waits_and_says_so(shop, beacon, settings, trouble):
    sale = raffle(shop, 1)
    enter(shop, sale, "a")
    trouble(beacon, settings)
    draw(sale)
    beacon.ahead_s = 20
    drawing.draw_raffles()
    assert (states(shop, sale, "a"), len(all_warnings_about_draws())) == (["entered"], 1)
    assert Sale.objects.get(pk=sale).draw_state == "awaiting_beacon"
    assert support.metric(shop, "seckill_draw_lag_seconds") > 0
    beacon.status, beacon.changes, settings.SECKILL_BEACON_URL = 200, {}, beacon.url
    draw(sale)
    assert (holders(sale), all_warnings_about_draws()) == (["a"], [])


def test_a_late_list_takes_a_round_that_nobody_knows_yet_and_shows_it(shop, beacon, capsys):
    sale = raffle(shop, 1, starts_in_s=-600)
    enter(shop, sale, "a")
    Sale.objects.update(draw_at=support.later(minutes=-5))
    drawing.draw_raffles()
    assert (holders(sale), beacon.served) == ([], [])
    beacon.ahead_s = 20
    drawing.draw_raffles()
    verify(shop, sale)
    assert "not the planned round" in capsys.readouterr().out
    assert check_in_a_browser(published(shop, sale))["problem"] is None


def test_a_false_signature_that_was_stored_ranks_nobody(shop, beacon):
    sale = raffle(shop, 1)
    enter(shop, sale, "a")
    draw(sale)
    Draw.objects.update(signature="00")
    beacon.ahead_s = 20
    drawing.draw_raffles()
    verify(shop, sale)


def test_a_draw_that_was_ranked_by_a_false_signature_stays_but_is_not_confirmed(shop, beacon):
    sale = raffle(shop, 1)
    enter(shop, sale, "a")
    draw(sale)
    Draw.objects.update(signature="00")
    drawing._rank(Sale.objects.get(pk=sale))
    drawing.draw_raffles(), make_offers()
    assert (published(shop, sale)["beacon"]["signature"], holders(sale)) == ("00", ["a"])
    with pytest.raises(CommandError, match="not quicknet's"):
        verify(shop, sale)


def test_a_sku_with_a_line_feed_gives_a_list_that_can_be_checked(shop):
    sale = raffle(shop, {"S": 1, "L": 1})
    Variant.objects.filter(sku="S").update(sku="S\nM")
    fill(sale, random.Random(5), 4, variants=2)
    draw(sale)
    verify(shop, sale)
    assert {entry["sku"] for entry in published(shop, sale)["entries"]} == {"S␊M", "L"}


def test_a_death_at_any_statement_gives_the_same_draw(shop, beacon, monkeypatch):
    crashes, results = Crashes(monkeypatch), set()
    same_round = formula.round_after(support.later(minutes=30))
    monkeypatch.setattr(formula, "round_for", lambda *times: same_round)

    def draw_in_two_passes():
        for beacon.ahead_s in (0, 3600):
            drawing.draw_raffles()

    for point in range(200):
        sale = raffle(shop, 2)
        fill(sale, random.Random(3), 9)
        make_due(sale)
        try:
            with crashes.at(point):
                draw_in_two_passes()
            break
        except Crash:
            connection.close()
        draw_in_two_passes()
        assert Sale.objects.get(pk=sale).draw_state == "drawn"
        ranks = Entry.objects.filter(sale=sale).order_by("pk").values_list("rank", flat=True)
        results.add((Draw.objects.get(pk=sale).list_hash, *ranks))
    assert (len(results), 20 < point < 199) == (1, True)


def test_two_beats_draw_once(shop, settings):
    settings.SECKILL_SALE_EVENTS = True
    sale = raffle(shop, 3)
    fill(sale, random.Random(2), 50)
    make_due(sale)
    support.at_once(drawing.draw_raffles, drawing.draw_raffles)
    support.at_once(lambda: draw(sale), lambda: draw(sale))
    assert len(holders(sale)) == 3
    assert [each["type"] for each in support.events(shop)].count("sale.drawn") == 1
    support.assert_sound(sale)


@pytest.mark.parametrize("has_beacon", [False, True])
def test_a_checker_that_was_written_from_the_manual_agrees(shop, beacon, settings, has_beacon):
    settings.SECKILL_BEACON_URL = beacon.url if has_beacon else ""
    sale = raffle(shop, {"S": 2, "大 码": 1} if has_beacon else 2)
    fill(sale, random.Random(4), 60, variants=1 + has_beacon)
    draw(sale)
    beacon.ahead_s = 20
    drawing.draw_raffles()
    document = published(shop, sale)
    assert (faults(document), bool(document["beacon"])) == ([], has_beacon)
    assert check_in_a_browser(document)["problem"] is None
    document["entries"][0]["place"] += 1
    assert faults(document) != []
