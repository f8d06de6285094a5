"""Seckill installed as its manual says, outside the checkout, and run by the manual's commands."""

import contextlib
import json
import re
import shutil
import subprocess
import tomllib

import httpx
import pytest
from redis import Redis

from loadtests.nginx import shipped_nginx
from loadtests.shop import wait_for
from seckill.devstack.nginx import listens
from seckill.devstack.ports import free_port
from tests.deployment import (
    ROOT,
    Deployment,
    debian_program,
    empty_stores,
    uv,
)
from tests.support import sell_pay_and_expire


def start_prometheus(site):
    """The shipped configuration, with this web server in place of Docker's DNS."""
    text, port = (ROOT / "deploy/prometheus.yml").read_text(), free_port()
    target = f"static_configs: [{{targets: ['127.0.0.1:{site.port}']}}]"
    text = re.sub("dns_sd_configs.*", target, text).replace("10s", "2s")
    (site.folder / "prometheus.yml").write_text(text)
    shutil.copy(ROOT / "deploy/alerts.yml", site.folder)
    files = ["--config.file=prometheus.yml", "--storage.tsdb.path=samples"]
    site.start(
        prometheus=[debian_program("prometheus"), *files, f"--web.listen-address=127.0.0.1:{port}"]
    )
    wait_for(lambda: listens(port))

    def query(expression):
        answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression})
        results = answer.json()["data"]["result"] if answer.is_success else []
        return [result["metric"] for result in results]

    return query


def test_the_wheel_sells_behind_nginx_while_prometheus_watches(installed, tmp_path):
    with contextlib.ExitStack() as running:
        settings = running.enter_context(empty_stores(tmp_path))
        settings |= {
            "SECKILL_TRUSTED_PROXIES": "127.0.0.1",
            "SECKILL_ALLOWED_HOSTS": "shop.example",
        }
        site = running.enter_context(Deployment(tmp_path / "site", settings, installed))
        (site.folder / "orders").mkdir()
        (site.folder / "orders/__init__.py").write_text("raise SystemExit('The shop’s own orders')")
        site.seckill("migrate")
        site.seckill("createsuperuser", "--noinput", "--username=admin", "--email=a@shop.example")
        settings["OPERATOR_TOKEN"] = site.seckill("drf_create_token", "admin").split()[2]
        site.start("web")
        query = start_prometheus(site)
        missing = wait_for(lambda: query("ALERTS"), every=0.5)
        assert {(alert["alertname"], alert["role"]) for alert in missing} == {
            ("SeckillProcessMissing", "beat"),
            ("SeckillProcessMissing", "settlement"),
        }

        panels = json.loads((ROOT / "deploy/grafana.json").read_text())["panels"]
        blank = {target["expr"] for panel in panels for target in panel["targets"]}

        def every_panel_has_had_data():
            blank.difference_update(
                [each for each in blank if query(each.replace("$__rate_interval", "1m"))]
            )
            return not blank

        every_panel_has_had_data()
        with Redis.from_url(settings["REDIS_URL"]) as redis:
            redis.config_set("maxmemory", "1gb")
        site.start("worker", "beat")
        front = site.shop(running.enter_context(shipped_nginx(tmp_path, site.url)))
        front.headers["Host"] = "shop.example"
        paid, _ = sell_pay_and_expire(front)
        for path in (f"/sales/{paid['sale']}/", "/static/seckill/client.js", "/api/docs"):
            assert front.get(path).status_code == 200
        assert "登录" in front.get("/admin/login/", headers={"Accept-Language": "zh-CN"}).text
        wait_for(lambda: query('seckill_answers_total{code="accepted"} == 3'), every=0.5)
        wait_for(lambda: len(query("seckill_running == 1")) == 2 and not query("ALERTS"), every=0.5)
        with contextlib.suppress(TimeoutError):
            wait_for(every_panel_has_had_data, every=0.5)
        assert blank == set()
        assert json.loads(site.seckill("audit", "--json"))["ok"]
        assert "Traceback" not in "".join(map(site.log, ("web", "worker", "beat")))


@pytest.mark.parametrize("argument", ["--version", "version"])
def test_the_version_is_seckills_own(installed, tmp_path, argument):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert Deployment(tmp_path, {}, installed).seckill(argument) == f"{version}\n"


@pytest.mark.parametrize("package", ["config", "orders", "inventory"])
def test_a_package_on_pythonpath_that_shadows_ours_is_named(installed, tmp_path, package):
    (tmp_path / f"{package}.py").touch()
    result = Deployment(tmp_path, {"PYTHONPATH": str(tmp_path)}, installed).run("seckill", "web")
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"{tmp_path}/{package}.py shadows Seckill's package {package}.")


def test_a_package_in_celerys_folder_that_shadows_ours_is_named(installed, tmp_path):
    (tmp_path / "orders.py").touch()
    result = Deployment(tmp_path, {}, installed).run("celery", "-A", "config", "worker")
    assert (result.returncode, "shadows Seckill's package orders" in result.stderr) == (1, True)


def test_a_distribution_that_was_installed_over_ours_is_named(installed, tmp_path):
    project = (
        '[project]\nname = "my-shop"\nversion = "1"\n[tool.hatch.build]\npackages = ["config"]\n'
    )
    backend = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    (tmp_path / "pyproject.toml").write_text(project + backend)
    (tmp_path / "config").mkdir()
    (tmp_path / "config/__init__.py").touch()
    copy = shutil.copytree(installed.parent, tmp_path / "env", symlinks=True)
    uv("pip", "install", "--python", copy / "bin/python", tmp_path)
    command = [copy / "bin/python", "-Im", "seckill.management.cli", "web"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stderr.startswith("my-shop shadows Seckill's package config.")


@pytest.mark.parametrize("process", ["worker", "beat"])
def test_a_worker_or_beat_without_its_settings_names_them(installed, tmp_path, process):
    result = Deployment(tmp_path, {}, installed).run("seckill", "celery", process)
    assert (result.returncode, "Set DATABASE_URL, REDIS_URL" in result.stderr) == (1, True)
