import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from loadtests.shop import Shop, wait_for

ALERTS = Path(__file__).parents[2] / "deploy/alerts.yml"


def total(shop, name, **labels):
    families = text_string_to_metric_families(shop.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if sample.labels.items() >= labels.items())


def test_answers_add_up_over_processes_and_leave_no_log_line(demo_stack, live_shop):
    def refused():
        return total(live_shop, "seckill_answers_total", route="purchases", code="not_started")

    sale, log = live_shop.create_sale(1, starts_in_s=600), demo_stack.home.path / "logs/web.log"
    before, logged = refused(), log.read_text()
    for n in range(40):
        with Shop(demo_stack.url, demo_stack.settings) as connection:
            connection.buy(sale, f"b{n}", "k")
            connection.order(f"b{n}", "1")
    wait_for(lambda: refused() == before + 40, 5, every=0.1)
    assert {refused() for _ in range(5)} == {before + 40}
    assert log.read_text() == logged
    assert total(live_shop, "seckill_store_up") == 2


def test_the_backlog_is_reported(shop):
    sale = shop.create_sale(5)
    for buyer in "ab":
        shop.buy(sale, buyer, "k")
    assert total(shop, "seckill_backlog_claims", sale=str(sale)) == 2
    assert total(shop, "seckill_backlog_age_seconds", sale=str(sale)) > 0


def test_metrics_are_not_public(shop, settings):
    assert shop.get("/metrics", headers={"X-Forwarded-For": "127.0.0.1"}).status_code == 404
    settings.SECKILL_METRICS_NETWORKS = ["10.0.0.0/8"]
    assert shop.get("/metrics").status_code == 404


def test_the_alerts_name_only_metrics_that_exist(shop):
    offered = set(re.findall(r"# TYPE (\w+)", shop.get("/metrics").text))
    assert set(re.findall(r"seckill_\w+", ALERTS.read_text())) <= offered
