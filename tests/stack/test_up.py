"""`seckill up` and `seckill web`, run as a user runs them."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import time

import httpx
import psutil
import pytest
from django.core.management import CommandError, call_command

from loadtests.shop import Shop, wait_for
from seckill.devstack import nginx, programs
from seckill.devstack.errors import StackError
from seckill.devstack.ports import free_port
from seckill.devstack.stack import SECKILL, unconfigured_environment
from seckill.management.home import Home
from tests.deployment import assert_diskless, debian_program
from tests.support import win


def environment(home, **settings):
    return unconfigured_environment() | {"SECKILL_HOME": str(home), **settings}


def seckill(home, *arguments, **settings):
    command = [*SECKILL, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(home, **settings), capture_output=True, text=True
    )


@contextlib.contextmanager
def up(home, *arguments, stop=signal.SIGTERM, **settings):
    """Yields a Shop. Afterwards, none of the processes may be left."""
    port = free_port()
    command = [*SECKILL, "up", "--port", str(port), *arguments]
    process = psutil.Popen(
        command, env=environment(home, **settings), stdout=subprocess.PIPE, text=True
    )
    try:
        assert "Seckill is up" in process.stdout.readline()
        with Shop(f"http://127.0.0.1:{port}", Home(home).read()) as shop:
            shop.process = process
            yield shop
    finally:
        family = process.children(recursive=True)
        process.send_signal(stop)
        output = process.stdout.read()
        status = process.wait()
        _, alive = psutil.wait_procs(family, timeout=30 if stop == signal.SIGKILL else 2)
    shop.output = output
    assert [member.cmdline() for member in alive if member.status() != "zombie"] == []
    assert status == (-signal.SIGKILL if stop == signal.SIGKILL else 0)


def test_a_home_keeps_its_data_and_workers_that_return_settle_what_was_accepted(tmp_path):
    home = tmp_path / "我的 home 100%"
    with up(home, "--workers", "0", stop=signal.SIGKILL) as shop:
        sale = shop.create_sale(3)
        order_id = win(shop, sale, "a")
        assert shop.result(sale, "a", order_id).json()["state"] == "queued"
        assert_diskless(Home(home).read()["REDIS_URL"], home / "redis")
        assert "already running" in seckill(home, "up", "--port", free_port()).stderr
    assert f"Password: {Home(home).read()['ADMIN_PASSWORD']}" in shop.output
    assert f"{shop.base_url}/admin/" in shop.output
    assert Home(home).settings_file.stat().st_mode & 0o077 == 0

    with up(home, stop=signal.SIGINT, **Home(home).read()) as shop:
        wait_for(lambda: shop.result(sale, "a", order_id).json()["state"] == "ordered")
        assert shop.sale(sale)["remaining"] == 2
        assert shop.pay(shop.order("a", order_id).json()).json()["state"] == "applied"
        assert json.loads(seckill(home, "audit", "--json").stdout)["sales"][0]["paid"] == 1
    assert "Password" not in shop.output
    logs = "".join(path.read_text() for path in (home / "logs").glob("*.log"))
    secrets = [
        value
        for name, value in Home(home).read().items()
        if re.search("SECRET|PASSWORD|TOKEN", name)
    ]
    assert [secret for secret in secrets if secret in logs] == []
    assert "Start `seckill up`" in seckill(home, "audit").stderr


def test_up_puts_the_edge_in_front_when_asked(tmp_path):
    debian_program("nginx")
    with up(tmp_path / "我的 home 100%", "--edge", "--workers", "0") as shop:
        sale = shop.create_sale(1)
        order_id = win(shop, sale, "a")
        wait_for(lambda: at_edge(shop, sale))
        assert win(shop, sale, "a") == order_id


def at_edge(shop, sale):
    """Only the edge can refuse while the web process is frozen."""
    (web,) = [
        each
        for each in shop.process.children(recursive=True)
        if "spawn_main" in str(each.cmdline())
    ]
    for _ in range(40):
        shop.buy(sale, "b", "k")
    web.suspend()
    try:
        path, key = f"/api/v1/sales/{sale}/purchases", {"Idempotency-Key": "k"}
        return shop.post(path, headers=key, timeout=0.2).status_code == 409
    except httpx.TimeoutException:
        return False
    finally:
        web.resume()


def test_without_lua_the_edge_names_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(nginx, "DEBIAN_MODULES", tmp_path)
    with pytest.raises(CommandError, match="libnginx-mod-http-lua"):
        call_command("up", "--edge")


def test_a_worker_hears_the_trigger_without_the_sweep(demo_stack, live_shop):
    sale, beat = live_shop.create_sale(1), psutil.Process(demo_stack.pid("beat"))
    beat.suspend()
    try:
        order_id = win(live_shop, sale, "a")
        assert wait_for(lambda: live_shop.order("a", order_id).is_success, every=0.1)
    finally:
        beat.resume()


def test_an_order_appears_although_its_web_server_was_killed(demo_stack, live_shop):
    sale, web = live_shop.create_sale(1), psutil.Process(demo_stack.pid("web"))
    family = web.children()
    order_id = win(live_shop, sale, "a")
    for process in (web, *family[-1:]):  # The others are orphaned, and must leave by themselves.
        process.kill()

    def stored():
        with contextlib.suppress(httpx.TransportError):
            return demo_stack.pid("web") != web.pid and live_shop.order("a", order_id).is_success

    wait_for(lambda: all(not kid.is_running() or kid.status() == "zombie" for kid in family))
    wait_for(stored, every=0.2)
    wait_for(demo_stack.web_programs(live_shop.base_url.port, 2)[0].is_ready, every=0.2)


def test_sigterm_lets_a_request_in_flight_finish(demo_stack, live_shop):
    port, sale = free_port(), live_shop.create_sale(1)
    web = subprocess.Popen([*SECKILL, "runserver", str(port), "--noreload"], env=demo_stack.env)
    try:
        wait_for(demo_stack.web_programs(port, 1)[0].is_ready, every=0.1)
        headers = live_shop.as_buyer("a") | {
            "Idempotency-Key": "k",
            "Content-Type": "application/json",
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        with socket.create_connection(("127.0.0.1", port), timeout=15) as client:
            start = f"POST /api/v1/sales/{sale}/purchases HTTP/1.1\r\nHost: localhost\r\n{lines}"
            client.sendall(f"{start}Content-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in client.recv(100)
            web.terminate()
            time.sleep(0.5)
            client.sendall(b"{}")
            assert client.recv(100).startswith(b"HTTP/1.1 202")
        assert web.wait(20) == 0
    finally:
        web.kill()


def test_a_taken_port_gets_one_line_with_a_remedy(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = seckill(tmp_path, "up", "--port", taken.getsockname()[1])
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "is taken" in line, "--port" in line) == (1, True, True)


def test_a_failed_download_gets_one_line_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_cache", lambda: tmp_path)
    monkeypatch.setattr(programs, "CHANNEL", (tmp_path / "no-channel").as_uri())
    with pytest.raises(StackError, match=r"^Could not fetch redis-server.*REDIS_URL\.$"):
        programs.fetched("redis-server")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "SECKILL_PAYMENT_SECRET"),
        ({"SECKILL_PURCHASE_RATE": "fast"}, "SECKILL_PURCHASE_RATE is not valid"),
        ({"SECKILL_TIME_ZONE": "Mars/Olympus"}, "SECKILL_TIME_ZONE is not valid"),
        ({"REDIS_URL": "redis+cluster://127.0.0.1:1"}, "CELERY_BROKER_URL"),
    ],
)
def test_web_refuses_to_start_and_says_why(tmp_path, settings, named):
    result = seckill(tmp_path, "web", **settings)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, named in line) == (1, True)


def test_an_id_is_decoded_by_a_command(tmp_path):
    value = 1000 << 22 | 3 << 17 | 4 << 12 | 5
    decoded = json.loads(
        seckill(tmp_path, "decode_id", value, SECKILL_ID_EPOCH="2020-01-01T08:00+08:00").stdout
    )
    assert decoded == {
        "time": "2020-01-01T00:00:01.000+00:00",
        "datacenter": 3,
        "worker": 4,
        "sequence": 5,
    }


def test_the_demo_ends_with_its_audit_and_a_report(tmp_path):
    result = seckill(
        tmp_path, "demo", "--buyers", 150, "--stock", 10, "--html", tmp_path / "report.html"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Audit holds" in result.stdout
    assert "409 sold_out" in result.stdout
    assert "EU-44" in result.stdout
    assert "purchase" in (tmp_path / "report.html").read_text()
