"""Looking at Seckill's health changes nothing, and the console reads only what it shows."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inventory.models import BuyerClaim
from seckill.monitoring.conditions import all_warnings
from seckill.monitoring.scrape import render_metrics
from seckill.preflight.checking import preflight

pytestmark = pytest.mark.usefixtures("stores")


def statements_of(read):
    with CaptureQueriesContext(connection) as queries:
        read()
    return " ".join(query["sql"] for query in queries)


@pytest.mark.parametrize("read", [all_warnings, render_metrics, preflight])
def test_a_reader_of_the_conditions_writes_nothing(shop, read):
    shop.create_sale(1)
    statements = statements_of(read)
    assert BuyerClaim._meta.db_table in statements
    assert [verb for verb in ("INSERT ", "UPDATE ", "DELETE ") if verb in statements] == []


@pytest.mark.parametrize("lag", ['MIN("orders_event"."due_at")', 'MIN("inventory_sale"."draw_at")'])
def test_only_a_scrape_measures_a_lag(lag):
    assert lag in statements_of(render_metrics)
    assert lag not in statements_of(all_warnings)
