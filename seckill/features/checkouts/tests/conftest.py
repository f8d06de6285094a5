"""pytest may load this before Django is set up, so what needs Django is imported late."""

from datetime import timedelta

import pytest

from loadtests.stand_ins.alipay import AlipayStandIn
from loadtests.stand_ins.stripe import StripeStandIn
from loadtests.stand_ins.wechatpay import WeChatPayStandIn


@pytest.fixture(autouse=True)
def patient_clients(monkeypatch):
    """No call times out because the machine is slow. A test of the deadline sets its own."""
    monkeypatch.setattr("inventory.common.client.DEADLINE_S", 60)
    monkeypatch.setattr("seckill.features.checkouts.opening.CALL_TAKES", timedelta(seconds=60))
    monkeypatch.setattr("seckill.features.checkouts.opening.PAUSE_AFTER_FAILURE", timedelta())


@pytest.fixture(params=["stripe", "alipay", "wechatpay"])
def provider(request, start_provider):
    from tests.providers import STAND_INS

    return start_provider(STAND_INS[request.param])


@pytest.fixture
def stripe(start_provider):
    return start_provider(StripeStandIn)


@pytest.fixture
def alipay(start_provider):
    return start_provider(AlipayStandIn)


@pytest.fixture
def wechat(start_provider):
    return start_provider(WeChatPayStandIn)


@pytest.fixture
def hook(start_provider):
    from tests.providers import ShopsHook

    return start_provider(ShopsHook)


@pytest.fixture
def order(shop):
    from tests.support import assert_sound, ordered

    order = ordered(shop, shop.create_sale(1), "a")
    yield order
    assert_sound(order["sale"])
