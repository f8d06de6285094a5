"""Seeded histories of the state machine in tests/state_machine.py."""

import math
import random

import pytest

from inventory.live.flags import Flags
from loadtests.stand_ins.stripe import StripeStandIn
from tests.campaign_machine import CampaignHistory
from tests.entry_machine import RaffleHistory, WaitingListHistory
from tests.state_machine import Crashes, History

PER_TEST = 20
STEPS = 50
KINDS = (History, WaitingListHistory, CampaignHistory, WaitingListHistory, RaffleHistory, History)
FOR_EVER_MS = 3_600_000


def pytest_generate_tests(metafunc):
    seeds = range(metafunc.config.getoption("histories"))
    groups = [seeds[first : first + PER_TEST] for first in seeds[::PER_TEST]]
    metafunc.parametrize("seeds", groups, ids=lambda group: f"from-{group[0]}")


@pytest.fixture
def flags(monkeypatch):
    """Of each gate. No lease runs out by itself: that is a step of the history."""
    for module in (
        "inventory.live.reserve",
        "inventory.live.state",
        "orders.reconciliation.rebuild",
    ):
        monkeypatch.setattr(f"{module}.LEASE_MS", FOR_EVER_MS)
    monkeypatch.setattr("inventory.live.reserve.CROWD_PER_S", math.inf)
    made, init = [], Flags.__init__
    monkeypatch.setattr(Flags, "__init__", lambda self: made.append(self) or init(self))
    return made


def test_no_history_oversells_strands_or_wrongly_refuses(
    start_provider, shop_with, flags, monkeypatch, seeds
):
    provider = start_provider(StripeStandIn)
    gates, crashes = [shop_with(), shop_with()], Crashes(monkeypatch)
    for seed in seeds:
        history = KINDS[seed % len(KINDS)](random.Random(seed), gates, flags, crashes, provider)
        try:
            for _ in range(STEPS):
                history.step()
            history.finish()
        except Exception as error:
            error.add_note(f"Seed {seed}: {'; '.join(history.log)}")
            raise
