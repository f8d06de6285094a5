import contextlib
import gc
import os
import shutil
import subprocess
import time

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import connection, transaction
from django.utils import translation
from rest_framework.authtoken.models import Token

from inventory import locks
from inventory.models import Block
from inventory.redis.topology import connect
from loadtests.shop import Shop, throwaway_stack
from orders.payments.senders import SHOP
from seckill.auth import tokens
from seckill.devstack.ports import free_port
from seckill.features.checkouts.providers import BY_NAME
from seckill.features.tickets import captcha
from seckill.gate import tickets
from seckill.gate.eligibility import READ_BLOCKS_EVERY_S
from seckill.management.home import Home
from seckill.pages.assets import FOLDER
from tests import providers
from tests.deployment import ROOT
from tests.support import running_gate

django_settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
locks.WAIT_MS = 20_000  # A race test holds a lock while its rival arrives, however slowly.
captcha.POOL_SIZE = 20  # A gate would paint thousands for a test that needs a few.
captcha.WAIT_S = 60  # On a busy machine, the first one may take longer than a buyer would wait.
for provider in (*BY_NAME.values(), SHOP):
    provider.answers_within_s = 30


def empty_tables():
    """Several times quicker than Django's own flush, which also makes every permission anew."""
    kept = ("django_migrations", "django_content_type", "auth_permission")
    tables = [name for name in connection.introspection.table_names() if name not in kept]
    with transaction.atomic(), connection.cursor() as cursor:
        # The gates write these tables.
        cursor.execute("LOCK inventory_answercount, inventory_buyerclaim, orders_callbackreceiver")
        cursor.execute(";".join(f"DELETE FROM {table}" for table in tables))
    connection.close()


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    """The throwaway stack has migrated its own database, and made an admin."""
    with django_db_blocker.unblock():
        empty_tables()


@pytest.fixture
def db(django_db_setup, django_db_blocker):
    """In place of pytest-django's. Tests commit for real, since the gates must see their rows."""
    with django_db_blocker.unblock():
        yield
        empty_tables()


@pytest.fixture(autouse=True)
def english():
    """Django's test client leaves the language of its last request active in this thread."""
    translation.deactivate()


@pytest.fixture(scope="session")
def redis():
    return connect(django_settings.REDIS.text)


def blocks_ever_made():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sequence_last_value('inventory_block_id_seq')")
        return cursor.fetchone()


@pytest.fixture
def stores(db, redis):
    before = blocks_ever_made()
    yield
    # The gates outlive the test. They must see a block go, even one that the test itself removed.
    if blocks_ever_made() != before:
        Block.objects.all().delete()
        time.sleep(3 * READ_BLOCKS_EVERY_S)
    cache.clear()
    for key in [*redis.scan_iter("seckill:*", count=1000), "settlement", "webhooks"]:
        redis.delete(key)


_shared = {}


def shared(request, start):
    """Starts a fixture's servers, unless the test before this one has left them running."""
    if request.fixturename not in _shared:
        with contextlib.ExitStack() as running:
            _shared[request.fixturename] = start(running), running.pop_all()
    return _shared[request.fixturename][0]


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """Shared servers stop before a test that did not ask for them.

    They would take its processor time. And gates run in this process, so they would see whatever it
    patches, such as a clock, and carry the effect into later tests.
    """
    for name in _shared.keys() - set(nextitem.fixturenames if nextitem else ()):
        _shared.pop(name)[1].close()


@pytest.fixture
def gate_urls(request, django_db_blocker):
    """Two gates that share nothing but the stores, as two web processes do."""

    def start(running):
        running.enter_context(django_db_blocker.unblock())
        running.callback(gc.collect)  # This closes the connections of Django's threads.
        running.callback(empty_tables)  # A stopped gate leaves a row that delays expiry.
        return [running.enter_context(running_gate()) for _ in range(2)]

    return shared(request, start)


@pytest.fixture(autouse=True)
def gates_first(request):
    """Shared gates must not start under settings that another fixture has changed for one test."""
    if "gate_urls" in request.fixturenames:
        request.getfixturevalue("gate_urls")


@pytest.fixture
def secrets(stores):
    operator = User.objects.create_superuser("operator", password="correct horse")
    token = Token.objects.create(user=operator).key
    return {**Home.current().read(), **os.environ, "OPERATOR_TOKEN": token}


@pytest.fixture
def shop(gate_urls, secrets):
    with Shop(gate_urls[0], secrets) as client:
        yield client


@pytest.fixture
def other_shop(gate_urls, secrets):
    with Shop(gate_urls[1], secrets) as client:
        yield client


@pytest.fixture(scope="module", params=["own", "asgi"])
def way_in(request, django_db_blocker):
    """A gate's URL: by Seckill's own connections, and then by an ASGI server."""
    with django_db_blocker.unblock(), running_gate(request.param) as url:
        yield url


@pytest.fixture
def either_shop(way_in, secrets):
    with Shop(way_in, secrets) as client:
        yield client


@pytest.fixture
def shop_with(secrets, settings):
    """Starts one more gate, under these settings."""
    with contextlib.ExitStack() as running:

        def start(**overrides):
            for name, value in overrides.items():
                setattr(settings, name, value)
            return running.enter_context(Shop(running.enter_context(running_gate()), secrets))

        yield start


@pytest.fixture
def start_provider(shop, settings):
    """Starts a provider's stand-in, and gives the gates its settings."""
    with contextlib.ExitStack() as running:

        def start(make):
            stand_in = running.enter_context(make())
            providers.configure(settings, stand_in, shop.base_url)
            return stand_in

        yield start


@pytest.fixture
def rekey(settings):
    """Changes settings that hold keys, as a restart would."""

    def change(**overrides):
        for name, value in overrides.items():
            setattr(settings, name, value)
        for cached in (tokens.verifying_keys, tokens._shortcuts, tickets._keys):
            cached.cache_clear()

    change()
    yield change
    change()


@pytest.fixture
def demo_stack(request):
    """The whole product, in processes of its own."""
    settings = {
        "SECKILL_DEMO": "1",
        "SECKILL_CORS_ORIGINS": f"http://127.0.0.1:{free_port()}",
        "SECKILL_TIME_ZONE": "Asia/Shanghai",
        "SECKILL_CHECKOUT_URL": "https://shop.example/checkout?order={order_id}",
        "SECKILL_LOGIN_RATE": "1000/m",
        "SECKILL_TRUSTED_PROXIES": "127.0.0.1",
    }
    stack = throwaway_stack(web=2, workers=1, **settings)
    return shared(request, lambda running: running.enter_context(stack))


@pytest.fixture
def live_shop(demo_stack):
    with Shop(demo_stack.url, demo_stack.settings) as client:
        yield client


@pytest.fixture(scope="session")
def node_project(tmp_path_factory):
    """A project that has installed the tools, and the client as the manual says."""
    if not shutil.which("npm"):
        pytest.skip("These tests need Node 20 or newer, with npm.")
    folder = shutil.copytree(ROOT / "tests/scripts", tmp_path_factory.mktemp("node") / "project")
    command = ["npm", "install", "--no-audit", "--prefer-offline", "--install-links", FOLDER]
    subprocess.run(command, cwd=folder, check=True)
    return folder
