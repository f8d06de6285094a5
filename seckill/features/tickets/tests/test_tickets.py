import base64
import io
import json
import wave
from functools import partial
from itertools import islice

import pytest
from captcha.audio import AudioCaptcha

from inventory.common.rates import Rate
from inventory.live.keys import sale_key
from seckill.features.tickets import captcha
from seckill.features.tickets.painter import puzzle, sounds
from seckill.gate import tickets
from tests.support import at_once, code


def ticket(shop, sale, buyer, **body):
    path = f"/api/v1/sales/{sale}/tickets"
    return shop.post(path, json=body or None, headers=shop.as_buyer(buyer))


def ask_for_a_challenge(shop, sale, buyer, **body):
    path = f"/api/v1/sales/{sale}/challenges"
    return shop.post(path, json=body or None, headers=shop.as_buyer(buyer))


@pytest.fixture
def challenge(shop, redis):
    def ask(sale, buyer, **body):
        response = ask_for_a_challenge(shop, sale, buyer, **body)
        assert response.status_code == 201, response.text
        key = sale_key(sale, f"challenge:{response.json()['challenge_id']}:{buyer}")
        assert 0 < redis.ttl(key) <= 120
        return response.json(), int(redis.get(key))

    return ask


def test_nobody_learns_a_url_before_the_start(shop):
    assert (
        code(ticket(shop, shop.create_sale(5, entry="ticket", starts_in_s=60), "a"))
        == "not_started"
    )


def test_a_url_is_good_for_one_buyer_in_one_sale(shop, other_shop):
    sale, other_sale = (shop.create_sale(5, entry="ticket") for _ in range(2))
    url = ticket(shop, sale, "a").json()["purchase_url"]
    assert code(shop.buy(sale, "a", "k")) == "ticket_required"
    wrong = [("b", url), ("a", url.replace(f"/{sale}/", f"/{other_sale}/")), ("a", url[:-1] + "x")]
    wrong.append(("a", url.replace("ticket=1", "ticket=2")))
    assert {code(shop.buy(sale, buyer, "k", url=bad)) for buyer, bad in wrong} == {"ticket_invalid"}
    assert code(other_shop.buy(sale, "a", "k", url=url)) == 202


def test_an_expired_url_buys_nothing_but_still_replays(shop, monkeypatch):
    sale = shop.create_sale(5, entry="ticket", per_buyer_limit=2)
    first = shop.buy(sale, "a", "k", url=ticket(shop, sale, "a").json()["purchase_url"])
    monkeypatch.setattr(tickets, "TICKET_SECONDS", 0)
    expired = ticket(shop, sale, "a").json()["purchase_url"]
    assert code(shop.buy(sale, "a", "new", url=expired)) == "ticket_invalid"
    assert (
        shop.buy(sale, "a", "k", url=expired).json()
        == shop.buy(sale, "a", "k").json()
        == first.json()
    )


def test_a_waiting_room_cannot_be_passed_by_asking_for_a_ticket(shop):
    assert code(ticket(shop, shop.create_sale(5, entry="queue"), "a")) == "forbidden"


@pytest.mark.parametrize(
    "typed",
    [
        int,
        float,
        " {} ".format,
        "0{}".format,
        lambda n: " ".join(chr(0xFF10 + int(d)) for d in str(n)),
    ],
)
def test_a_captchas_answer_is_taken_as_typed(shop, challenge, typed):
    sale = shop.create_sale(5, entry="captcha")
    shown, answer = challenge(sale, "a")
    granted = ticket(shop, sale, "a", challenge_id=shown["challenge_id"], answer=typed(answer))
    assert code(shop.buy(sale, "a", "k", url=granted.json()["purchase_url"])) == 202


def test_one_answer_sent_twice_at_once_passes_once(shop, other_shop, challenge):
    sale = shop.create_sale(5, entry="captcha")
    shown, answer = challenge(sale, "a")
    body = {"challenge_id": shown["challenge_id"], "answer": answer}
    answers = at_once(*(partial(ticket, gate, sale, "a", **body) for gate in (shop, other_shop)))
    assert {code(answer) for answer in answers} == {201, "captcha_failed"}


@pytest.mark.parametrize("wrong", ["0", "", "abc", None, 0.5], ids=ascii)
def test_a_challenge_dies_at_a_wrong_answer(shop, challenge, wrong):
    sale = shop.create_sale(5, entry="captcha")
    shown, answer = challenge(sale, "a")
    for attempt in (wrong, answer):
        body = json.dumps({"challenge_id": shown["challenge_id"], "answer": attempt})
        headers = shop.as_buyer("a") | {"Content-Type": "application/json"}
        response = shop.post(f"/api/v1/sales/{sale}/tickets", content=body, headers=headers)
        assert code(response) == "captcha_failed"


@pytest.mark.parametrize("malformed", [[42], "4\ud800"], ids=ascii)
def test_a_malformed_answer_is_a_400_that_leaves_the_challenge_open(shop, challenge, malformed):
    sale = shop.create_sale(5, entry="captcha")
    shown, answer = challenge(sale, "a")
    body = json.dumps({"challenge_id": shown["challenge_id"], "answer": malformed})
    headers = shop.as_buyer("a") | {"Content-Type": "application/json"}
    refused = shop.post(f"/api/v1/sales/{sale}/tickets", content=body, headers=headers)
    assert (refused.status_code, code(refused)) == (400, "invalid_request")
    assert list(refused.json()["errors"]) == ["answer"]
    assert code(ticket(shop, sale, "a", challenge_id=shown["challenge_id"], answer=answer)) == 201


def test_a_challenge_belongs_to_its_buyer(shop, challenge):
    sale = shop.create_sale(5, entry="captcha")
    shown, answer = challenge(sale, "a")
    body = {"challenge_id": shown["challenge_id"], "answer": answer}
    assert (
        code(ticket(shop, sale, "b")) == code(ticket(shop, sale, "b", **body)) == "captcha_failed"
    )
    assert code(ticket(shop, sale, "a", **body)) == 201


def test_no_image_is_shown_twice_and_the_answer_is_not_in_the_response(shop, challenge):
    sale = shop.create_sale(5, entry="captcha")
    shown = [challenge(sale, "a")[0] for _ in range(30)]
    assert len({each["image"] for each in shown}) == 30
    assert shown[0].keys() == {"challenge_id", "image"}


def test_a_captcha_can_be_heard(shop, challenge):
    sale = shop.create_sale(5, entry="captcha")
    heard, answer = challenge(sale, "a", kind="audio")
    assert heard.keys() == {"challenge_id", "audio"}
    head, content = heard["audio"].split(",")
    with wave.open(io.BytesIO(base64.b64decode(content))) as sound:
        assert (head, sound.getnframes() > 4 * 8000) == ("data:audio/wav;base64", True)
    body = {"challenge_id": heard["challenge_id"], "answer": " ".join(str(answer))}
    assert code(ticket(shop, sale, "b", **body)) == "captcha_failed"
    assert [code(ticket(shop, sale, "a", **body)) for _ in range(2)] == [201, "captcha_failed"]
    assert challenge(sale, "a", kind="audio")[0]["audio"] != heard["audio"]


def test_a_sound_speaks_the_four_digits_of_its_answer(monkeypatch):
    monkeypatch.setattr(AudioCaptcha, "generate", lambda self, digits: digits.encode())
    for answer, spoken in islice(sounds(), 500):
        assert (spoken.decode(), len(spoken)) == (str(answer), 4)


def test_the_longest_sound_fits_its_line(monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda bound: bound - 1)
    assert len(base64.b64encode(next(sounds())[1])) < 0.75 * captcha.MAX_LINE_BYTES


def test_a_challenge_is_an_image_unless_audio_is_asked_for(shop, challenge):
    sale = shop.create_sale(5, entry="captcha")
    for kind in ("image", None):
        assert "image" in challenge(sale, "a", kind=kind)[0]
    for kind in ("video", "", 1, ["audio"]):
        refused = ask_for_a_challenge(shop, sale, "a", kind=kind)
        assert (code(refused), list(refused.json()["errors"])) == ("invalid_request", ["kind"])


def test_sounds_and_images_share_one_rate(shop_with):
    shop = shop_with(SECKILL_PURCHASE_RATE=Rate(2, 3600))
    sale = shop.create_sale(5, entry="captcha")
    kinds = ("audio", "image", "audio")
    answers = [code(ask_for_a_challenge(shop, sale, "a", kind=kind)) for kind in kinds]
    assert answers == [201, 201, "rate_limited"]


def test_the_document_keeps_the_image_as_a_challenges_first_form(shop):
    schemas = shop.get("/api/schema").json()["components"]["schemas"]
    forms = [schemas[each["$ref"].rpartition("/")[2]] for each in schemas["AnyChallenge"]["anyOf"]]
    assert [form["required"][1] for form in forms] == ["image", "audio"]


def test_every_puzzle_adds_up():
    puzzles = [puzzle() for _ in range(3000)]
    assert all(sum(map(int, question.split("+"))) == answer for question, answer in puzzles)
    assert {answer for _, answer in puzzles} == set(range(10, 100))


@pytest.mark.parametrize(
    ("entry", "method", "route"),
    [("ticket", "POST", "tickets"), ("captcha", "POST", "challenges"), ("queue", "PUT", "queue")],
)
def test_each_entry_route_is_rate_limited(shop_with, entry, method, route):
    shop = shop_with(SECKILL_PURCHASE_RATE=Rate(2, 60))
    path = f"/api/v1/sales/{shop.create_sale(5, entry=entry)}/{route}"
    answers = [shop.request(method, path, headers=shop.as_buyer("a")) for _ in range(3)]
    assert [answer.is_success for answer in answers] == [True, True, False]
    assert code(answers[2]) == "rate_limited"
