import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from loadtests.shop import Shop, wait_for
from seckill.http.messages import Request
from seckill.http.proxies import peer_of
from tests.deployment import debian_program
from tests.support import metric

ALERTS = Path(__file__).parents[2] / "deploy/alerts.yml"


def test_answers_add_up_over_processes_and_leave_no_log_line(demo_stack, live_shop):
    def refused():
        return (
            metric(live_shop, "seckill_answers_total", route="purchases", code="not_started") or 0
        )

    sale, log = live_shop.create_sale(1, starts_in_s=600), demo_stack.home.path / "logs/web.log"
    before, logged = refused(), log.read_text()
    for n in range(40):
        with Shop(demo_stack.url, demo_stack.settings) as connection:
            connection.buy(sale, f"b{n}", "k")
            connection.order(f"b{n}", "1")
    wait_for(lambda: refused() == before + 40, 5, every=0.1)
    assert {refused() for _ in range(5)} == {before + 40}
    assert log.read_text() == logged
    assert metric(live_shop, "seckill_store_up") == 2


def test_the_backlog_is_reported(shop):
    sale = shop.create_sale(5)
    for buyer in "ab":
        shop.buy(sale, buyer, "k")
    assert metric(shop, "seckill_backlog_claims", sale=str(sale)) == 2
    assert metric(shop, "seckill_backlog_age_seconds", sale=str(sale)) > 0


def test_metrics_are_not_public(shop, settings):
    assert shop.get("/metrics", headers={"X-Forwarded-For": "127.0.0.1"}).status_code == 404
    settings.SECKILL_METRICS_NETWORKS = ["10.0.0.0/8"]
    assert shop.get("/metrics").status_code == 404


def test_the_alerts_name_only_metrics_that_exist(shop):
    offered = set(re.findall(r"# TYPE (\w+)", shop.get("/metrics").text))
    assert set(re.findall(r"seckill_\w+", ALERTS.read_text())) <= offered


@pytest.mark.parametrize("host", ["web:8000", "172.28.88.5:8000", "seckill_web_1"])
@pytest.mark.parametrize("path", ["/metrics", "/readyz", "/healthz"])
def test_monitors_may_send_any_host(shop, path, host):
    assert shop.get(path, headers={"Host": host}).status_code == 200


def test_an_ipv4_monitor_is_known_on_a_socket_for_both_families():
    client = SimpleNamespace(host="::ffff:10.0.0.7")
    assert peer_of(Request(b"GET", b"/metrics", {}, client)) == "10.0.0.7"


def test_each_alert_fires_when_it_should():
    tests = Path(__file__).with_name("alerts_test.yml")
    command = [debian_program("promtool"), "test", "rules", tests]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    fired = re.findall(r'alertname="(\w+)", alertstate="firing"', tests.read_text())
    assert set(fired) == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
