"""Preflight passes a sound installation, and names each thing that is then made wrong."""

import html
import json
import re
import time
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from inventory.models import Head, Sale
from inventory.redis.url import RedisUrl
from loadtests import redis_groups
from loadtests.shop import throwaway_stack, wait_for
from loadtests.stand_ins.beacon import BeaconStandIn
from loadtests.webhook_endpoint import WebhookEndpoint
from orders import heartbeats
from orders.models import Event
from seckill.devstack.ports import free_port
from seckill.devstack.stack import new_signing_secret, unconfigured_environment
from seckill.management.home import Home
from seckill.preflight.checking import preflight
from tests import support
from tests.entries import raffle
from tests.providers import STAND_INS
from tests.rented_proxy import RentedProxy, every_key_in_keys

EVICTING = "maxmemory-policy allkeys-lru"
PUBLIC = {"SECKILL_HTTPS": True, "ALLOWED_HOSTS": ["*"], "SECKILL_TRUSTED_PROXIES": ["10.0.0.0/8"]}


def found(sale=None):
    """Returns the names of the findings. A blocker's is in capitals."""
    for role in ("web", "beat", "settlement", "webhooks"):
        heartbeats.record(role)
    findings = preflight(sale)
    assert all(each.cause and each.cure for each in findings)
    return {each.check.upper() if each.is_blocker else each.check for each in findings}


@pytest.fixture(autouse=True)
def as_installed(redis, settings):
    """Django's tests add a host, and a gate may have left a heartbeat under other settings."""
    settings.ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
    redis.delete("seckill:processes")


@pytest.fixture
def sale(shop, settings):
    settings.SECKILL_CHECKOUT_URL = "https://shop.example/{order_id}"
    sale = shop.create_sale({"S": 1, "L": 1}, starts_in_s=600)
    assert found(sale) == set()
    return sale


@pytest.mark.parametrize(
    ("changes", "findings"),
    [
        (PUBLIC, set()),
        ({"UNREAD_SETTINGS": {"SECKILL_COLOUR": None}}, {"misspelt_setting"}),
        ({"SECKILL_PAYMENT_SECRET": None}, {"SETTINGS"}),
        ({"SECKILL_EDGE_SECRET": "short"}, {"weak_secret"}),
        ({"SECKILL_DEMO": True}, {"demo"}),
        (PUBLIC | {"SECKILL_HTTPS": False}, {"HTTPS"}),
        (
            PUBLIC | {"ALLOWED_HOSTS": ["a.example"], "SECKILL_PUBLIC_URL": "https://[::1]:1"},
            {"HOSTS"},
        ),
        (PUBLIC | {"ALLOWED_HOSTS": ["localhost"], "SECKILL_PUBLIC_URL": None}, {"HOSTS"}),
        (PUBLIC | {"SECKILL_TRUSTED_PROXIES": []}, {"PROXIES"}),
        (PUBLIC | {"SECKILL_TRUSTED_PROXIES": ["0.0.0.0/0"]}, {"proxies"}),
        ({"SECKILL_CHECKOUT_URL": None}, {"sale_payment"}),
    ],
)
def test_settings(sale, settings, changes, findings):
    for name, value in changes.items():
        setattr(settings, name, value)
    assert found(sale) == findings


@pytest.mark.parametrize(
    ("lines", "findings"),
    [
        (['save ""', "appendonly no"], set()),
        ([EVICTING], {"redis_eviction"}),
        ([EVICTING, 'rename-command CONFIG ""'], {"redis_eviction"}),
        ([EVICTING, 'rename-command CONFIG ""', 'rename-command INFO ""'], set()),
        (['rename-command LTRIM ""'], {"REDIS_COMMANDS"}),
        (["replicaof 127.0.0.1 1"], {"REDIS"}),
    ],
)
def test_redis(stores, settings, lines, findings):
    with redis_groups.servers() as group:
        settings.REDIS = RedisUrl.parse(group.url(*group.start(lines)))
        assert found() == findings


def test_a_proxy_that_wants_every_key_declared_is_told_its_option(stores, settings):
    with (
        redis_groups.servers() as group,
        RentedProxy(*group.start([]), every_key_in_keys) as proxy,
    ):
        settings.REDIS = RedisUrl.parse(group.url(proxy.port))
        assert found() == {"REDIS_SCRIPTS"}
        assert "script_check_enable" in preflight()[0].cure


def test_redis_lacks_room_for_the_sale(sale, shop, redis):
    large = shop.create_sale(1_000_000)
    redis.config_set("maxmemory", 200 * 10**6)
    try:
        assert (found(sale), found(large)) == (set(), {"REDIS_MEMORY"})
    finally:
        redis.config_set("maxmemory", 0)


def test_migrations_that_are_missing_or_unknown(sale):
    last = MigrationRecorder.Migration.objects.filter(app="orders").latest("pk")
    row = MigrationRecorder.Migration.objects.filter(pk=last.pk)
    row.update(name="9999_of_a_later_release")
    try:
        assert found(sale) == {"MIGRATIONS", "VERSIONS"}
    finally:
        row.update(name=last.name)


def test_a_sale_that_migrate_has_yet_to_convert(sale):
    Head.objects.filter(chain=sale).delete()
    assert found() == {"UNCONVERTED_SALES"}
    assert preflight()[0].cause.endswith(f": {sale}")


@pytest.mark.parametrize("name", ["fsync", "synchronous_commit"])
def test_a_postgres_that_does_not_wait_for_its_disk(sale, name):
    def reload_after(statement, value):
        cursor.execute(statement)
        cursor.execute("SELECT pg_reload_conf()")
        wait_for(lambda: cursor.execute(f"SHOW {name}").fetchone() == (value,))

    with connection.cursor() as cursor:
        try:
            reload_after(f"ALTER SYSTEM SET {name} = off", "off")
            assert found(sale) == {"POSTGRES_DURABILITY"}
            assert name in preflight()[0].cause
        finally:
            reload_after(f"ALTER SYSTEM RESET {name}", "on")


def test_processes_that_are_missing_or_differ(sale, monkeypatch, redis):
    redis.delete("seckill:processes")
    assert {"Start seckill celery beat.", "Start seckill celery worker."} <= {
        each.cure for each in preflight()
    }
    for owner, name, value, finding in (
        (heartbeats, "own_version", lambda: "0.9", "VERSIONS"),
        (heartbeats, "time", SimpleNamespace(time=lambda: time.time() - 30), "clocks"),
    ):
        with monkeypatch.context() as elsewhere:
            elsewhere.setattr(
                heartbeats, "socket", SimpleNamespace(gethostname=lambda name=name: name)
            )
            elsewhere.setattr(owner, name, value)
            heartbeats.record("beat")
        assert finding in found(sale)


@pytest.mark.parametrize("name", STAND_INS)
def test_a_provider_is_asked_without_opening_anything(sale, start_provider, name):
    provider = start_provider(STAND_INS[name])
    assert (found(sale), provider.trades) == (set(), {})
    provider.status = 401
    assert found(sale) == {"PROVIDER"}


def test_a_sale_in_a_currency_that_no_provider_takes(shop, start_provider):
    start_provider(STAND_INS["alipay"])
    terms = [{"currency": "USD"}, {"currency": "USD", "price": "0"}, {}]
    assert [found(shop.create_sale({f"{n}": 1}, **each)) for n, each in enumerate(terms)] == [
        {"SALE_PAYMENT"},
        set(),
        set(),
    ]


def test_the_shops_endpoints_the_keys_and_the_beacon_are_reached(sale, settings, monkeypatch):
    settings.SECKILL_WEBHOOK_SECRET = secret = new_signing_secret()
    with WebhookEndpoint(secret) as endpoint, BeaconStandIn() as beacon:
        settings.SECKILL_WEBHOOK_URL = settings.SECKILL_PAYMENT_CLOSE_URL = endpoint.url
        settings.SECKILL_BEACON_URL = beacon.url
        assert found(sale) == {"BEACON"}  # Its signature is not quicknet's.
        monkeypatch.setattr("seckill.features.raffles.beacon.PUBLIC_KEY", beacon.public_key)
        assert (found(sale), len(endpoint.received), Event.objects.count()) == (set(), 0, 0)
    settings.SECKILL_JWKS_URL = f"http://127.0.0.1:{free_port()}/keys"
    assert found(sale) == {"WEBHOOKS", "CLOSE_HOOK", "BEACON", "SIGN_IN_KEYS"}


def test_the_sale_itself(sale, shop):
    paused, ended, lost = (shop.create_sale({sku: 1}) for sku in "ABC")
    shop.operate("POST", f"sales/{paused}/pause")
    shop.operate("POST", f"sales/{ended}/end")
    support.lose(lost)
    expected = {
        paused: "sale_paused",
        ended: "SALE_TIMES",
        lost: "SALE_LOADED",
        shop.create_sale({"D": 1}, draft=True): "SALE_DRAFT",
        shop.create_sale(0): "SALE_STOCK",
        shop.create_sale({"S": 0, "E": 1}): "sale_stock",
        shop.create_sale({"F": 1}, payment_window_seconds=15): "sale_times",
        shop.create_sale({"l": 1}): "sku_twice",
        shop.create_sale({"G": 1}, list_price="1"): "list_price",
        shop.create_sale({"H": 1}, currency="CYN"): "currency",
        shop.create_sale({"I": 2}, slots=[support.slot(60, 120, 1)]): "slot_units",
        raffle(shop, 1, offer_window_seconds=86400): "sale_times",
    }
    before = list(Sale.objects.values())
    assert {each: found(each) for each in expected} == {
        each: {name} for each, name in expected.items()
    }
    assert (list(Sale.objects.values()), support.keys_of(lost)) == (before, [])


def test_the_console_shows_the_same(sale, shop, admin_client):
    admin_client.defaults["HTTP_HOST"] = "localhost"
    page = f"/admin/inventory/sale/{sale}/preflight/"
    assert page in admin_client.get(f"/admin/inventory/sale/{sale}/console/").text
    assert "Nothing was found" in admin_client.get(page).text
    shop.operate("POST", f"sales/{sale}/pause")
    text = admin_client.get(page).text
    assert ("Nothing was found" in text, "Warnings to look at first: 1" in text) == (False, True)
    shop.operate("PATCH", f"sales/{sale}", {"draft": True})
    assert all(text in admin_client.get(page).text for text in ("Not ready.", "Publish it."))


def test_each_cure_is_a_link(sale, shop, admin_client, settings):
    admin_client.defaults["HTTP_HOST"] = "localhost"
    settings.UNREAD_SETTINGS = {"SECKILL_COLOUR": None}
    twin, _other = shop.create_sale({"S": 1}), shop.create_sale({"M": 1})
    shop.operate("PATCH", f"sales/{sale}", {"draft": True, "list_price": "1"})
    found()
    table = admin_client.get(f"/admin/inventory/sale/{sale}/preflight/").text.split("<tbody>")[-1]
    links = re.findall(r'<td><a href="(.*?)"', table)
    assert len(links) == table.count("<tr>")
    publish, mail, twice, price = map(html.unescape, links)
    assert (publish, price) == tuple(
        f"/admin/inventory/sale/{sale}/{page}/" for page in ("console", "change")
    )
    assert re.match("mailto:.*SECKILL_COLOUR.*Remove%20it", mail)
    assert {each.pk for each in admin_client.get(twice).context["cl"].result_list} == {sale, twin}


def test_a_campaign_has_each_finding_once(sale, shop, settings, capsys):
    def findings():
        found()
        listed = preflight(campaign_id=campaign)
        return [(e.check.upper() if e.is_blocker else e.check, list(e.sales)) for e in listed]

    campaign = shop.create_campaign(1)
    assert findings() == [("CAMPAIGN_EMPTY", [])]
    ended = shop.create_sale({"A": 1}, campaign=campaign)
    assert findings() == []
    shop.operate("POST", f"sales/{ended}/end")
    assert findings() == [("SALE_TIMES", [ended])]
    terms = {"campaign": campaign, "draft": True, "slots": [support.slot(60, 120, 1)]}
    drafts = [shop.create_sale({f"{number}": 3}, **terms) for number in range(7)]
    free = shop.create_sale({"B": 2}, campaign=campaign, price="0", per_buyer_limit=2)
    settings.UNREAD_SETTINGS = {"SECKILL_COLOUR": None}
    assert findings() == [
        ("SALE_DRAFT", drafts),
        ("misspelt_setting", []),
        ("sale_times", [ended]),
        ("price_zero", [free]),
        ("slot_units", drafts),
        ("campaign_limit", [free]),
    ]
    assert "price_zero" in found(free)
    with pytest.raises(CommandError, match="Blockers: 1"):
        call_command("preflight", "--campaign", str(campaign))
    said = capsys.readouterr().out
    assert f"#{drafts[4]} and 2 more): The slots release less than the stock, so 14 units" in said
    with pytest.raises(CommandError, match="no campaign 987654"):
        call_command("preflight", "--campaign", "987654")


def test_the_command_passes_a_real_installation_and_fails_a_misspelt_one():
    kubernetes = {"SECKILL_SERVICE_HOST": "10.0.0.1", "SECKILL_WEB_PORT_8000_TCP": "tcp://10.0.0.1"}
    with (
        STAND_INS["alipay"]() as alipay,
        throwaway_stack(web=1, workers=1, **kubernetes, **alipay.settings) as stack,
    ):
        # Another terminal knows only the home. It has neither the key nor the public URL.
        stack.env = unconfigured_environment() | {"SECKILL_HOME": str(stack.home.path)}
        wait_for(lambda: stack.run("preflight").stdout == "Ready.\n", 60)
        assert alipay.calls
        assert stack.run("preflight", "987654").returncode == 2
        stack.env |= {"SECKILL_MAX_BACKLGO": "10", "SEKILL_HTTPS": "1"}
        assert "Did you mean SECKILL_MAX_BACKLOG?" in stack.run("audit").stderr
        stack.env["DATABASE_URL"] = f"postgres://127.0.0.1:{free_port()}/none"
        result = stack.run("preflight", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (1, False)
    assert [each["check"] for each in report["findings"]] == [
        "misspelt_setting",
        "misspelt_setting",
        "postgres",
    ]


def test_the_settings_of_a_stack_that_was_killed_count_no_more(tmp_path):
    Home(tmp_path).lock_file.write_text('{"SECKILL_DEMO": "1"}')
    assert Home(tmp_path).of_the_running_stack() == {}
