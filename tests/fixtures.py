import contextlib
import os

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.core.cache import cache
from rest_framework.authtoken.models import Token

from inventory import locks
from inventory.redis.topology import connect
from loadtests.shop import Shop, throwaway_stack
from seckill.devstack.ports import free_port
from seckill.gate import payments
from seckill.home import Home
from tests.support import running_gate

django_settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
locks.WAIT_MS = 20_000  # A race test holds a lock while its rival arrives, however slowly.
payments.APPLY_WAIT_S = 30


@pytest.fixture(scope="session")
def django_db_setup():
    """The throwaway stack has migrated its own database."""


@pytest.fixture(scope="session")
def redis():
    return connect(django_settings.REDIS.text)


@pytest.fixture
def stores(transactional_db, redis):
    yield
    cache.clear()
    for key in [*redis.scan_iter("seckill:*", count=1000), "settlement", "webhooks"]:
        redis.delete(key)


@pytest.fixture(scope="session")
def gate_urls(django_db_blocker):
    """Two gates that share nothing but the stores, as two web processes do."""
    with django_db_blocker.unblock(), running_gate() as first, running_gate() as second:
        yield first, second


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


@pytest.fixture
def shop_with(secrets, settings):
    """Starts one more gate, under these settings."""
    with contextlib.ExitStack() as running:

        def start(**overrides):
            for name, value in overrides.items():
                setattr(settings, name, value)
            return running.enter_context(Shop(running.enter_context(running_gate()), secrets))

        yield start


@pytest.fixture(scope="session")
def demo_stack():
    """The whole product, in processes of its own."""
    settings = {
        "SECKILL_DEMO": "1",
        "SECKILL_CORS_ORIGINS": f"http://127.0.0.1:{free_port()}",
        "SECKILL_TIME_ZONE": "Asia/Shanghai",
        "SECKILL_CHECKOUT_URL": "https://shop.example/checkout?order={order_id}",
        "SECKILL_LOGIN_RATE": "1000/m",
        "SECKILL_TRUSTED_PROXIES": "127.0.0.1",
    }
    with throwaway_stack(web=2, workers=1, **settings) as stack:
        yield stack


@pytest.fixture
def live_shop(demo_stack):
    with Shop(demo_stack.url, demo_stack.settings) as client:
        yield client
