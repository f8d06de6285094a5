"""Checks pausing, resuming and postponing the selected rows of Sales."""

from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.core.exceptions import ValidationError
from django.test import Client

from seckill.console.durations import read_seconds
from tests.console.browsing import Page
from tests.entries import raffle
from tests.support import at_once, code, sale_row, slot, win

SALES = "/admin/inventory/sale/"
ALL = {"select_across": 1, "_selected_action": 0}


def told(response):
    return [str(message) for message in response.context["messages"]]


def test_an_amount_is_read_as_people_type_it_and_never_guessed():
    for minutes, spellings in {
        15: ("15m", "+15 Min.", "１５分钟", "十五分钟", "一刻钟", "900 s"),
        30: ("half an hour", "半小时", "半个小时", "三十分钟", "0,5 h"),
        90: ("1h30m", "1 hour and 30 minutes", "1.5 hours", "一个半小时", "1小时30分"),
        2880: ("2 days", "两天", "1 day, 24 hrs"),
    }.items():
        assert {read_seconds(text) for text in spellings} == {minutes * 60}
    for text in ("30", "1:30", "1h30", "-5 min", "1 month", "1,500 s", "3点", "min", "两三天"):
        with pytest.raises(ValidationError):
            read_seconds(text)


def test_a_pause_names_the_ended_and_a_late_resume_undoes_no_later_one(admin_client, shop):
    def act(action, showing):
        form = ALL | {"action": action, "csrfmiddlewaretoken": showing}
        return told(admin_client.post(SALES, form, follow=True))

    sale, ended = shop.create_sale(5), shop.create_sale(5, starts_in_s=-86400, title="Old")
    left_alone = f"Left alone, because they have ended: 1 (#{ended} Old)"
    assert act("pause", "first") == ["Paused: 1", left_alone]
    assert code(shop.buy(sale, "a", "k")) == "paused"
    assert act("resume", "second") == ["Resumed: 1", left_alone]
    win(shop, sale, "a")
    act("pause", "third")
    assert act("resume", "second") == ["This had already been done, so it was not done again."]
    assert (sale_row(sale).paused, LogEntry.objects.count()) == (True, 3)


def test_postponing_asks_and_moves_everything_once(admin_client, admin_user, shop):
    slotted = sale_row(shop.create_sale(5, slots=[slot(-60, 600), slot(900, 1200)]))
    drawn, twin, by = sale_row(raffle(shop, 1)), Client(), timedelta(minutes=90)
    twin.force_login(admin_user)
    path = f"{SALES}?q=keyboard"
    form = Page(admin_client.post(path, ALL | {"action": "postpone"})).fields
    unasked = sale_row(shop.create_sale(1))
    for amount, message in (("90", "with its unit"), ("400 days", "366"), ("", "required")):
        refused = admin_client.post(path, form | {"by": amount})
        assert message in refused.text
    form = Page(refused).fields | {"by": "1 h 30 min"}
    at_once(lambda: admin_client.post(path, form), lambda: twin.post(path, form))
    assert "with other values" in admin_client.post(path, form | {"by": "1 h"}).text
    assert [each.ends_at - by for each in sale_row(slotted.pk).slots] == [
        each.ends_at for each in slotted.slots
    ]
    assert sale_row(drawn.pk).draw_at == drawn.draw_at + by
    assert (sale_row(unasked.pk).starts_at, LogEntry.objects.count()) == (unasked.starts_at, 2)
