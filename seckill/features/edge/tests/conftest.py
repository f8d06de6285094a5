import contextlib

import pytest
from django.conf import settings as django_settings

from loadtests.nginx import shipped_nginx
from loadtests.shop import Shop
from tests.deployment import debian_program

ONE_WORKER = [("worker_processes auto", "worker_processes 1")]


@pytest.fixture
def seen(monkeypatch):
    """The targets of the requests that reached any gate, alone or gathered."""
    from seckill.gate.app import Gate  # This file may be read before Django is set up.
    from seckill.gate.purchases import PurchaseRoutes

    targets, answer, identify = [], Gate.answer, PurchaseRoutes.identify
    monkeypatch.setattr(PurchaseRoutes, "identify", lambda *a: targets.append(a[2]) or identify(*a))
    monkeypatch.setattr(Gate, "answer", lambda *a: targets.append(a[1].target) or answer(*a))
    return targets


@pytest.fixture
def start(tmp_path, secrets, gate_urls, seen):
    debian_program("nginx")
    with contextlib.ExitStack() as running:

        def start(*upstreams, changes=ONE_WORKER, secret=django_settings.SECKILL_EDGE_SECRET):
            upstreams = upstreams or gate_urls
            folder = tmp_path / secret if secret == "wrong" else tmp_path
            folder.mkdir(exist_ok=True)
            nginx = shipped_nginx(folder, *upstreams, changes=changes, edge_secret=secret)
            front = running.enter_context(Shop(running.enter_context(nginx), secrets))
            front.seen = seen
            return front

        yield start
