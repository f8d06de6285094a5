"""docs/server.md, as far as it can run without being the machine's own systemd."""

import configparser
import contextlib
import re
import shlex
import ssl
import subprocess

import httpx

from loadtests.certificates import self_signed
from loadtests.shop import Shop, wait_for
from seckill.devstack import nginx
from seckill.devstack.ports import free_port
from tests.deployment import ROOT, Deployment, debian_program, empty_stores
from tests.support import sell_pay_and_expire

RECIPE = (ROOT / "docs/server.md").read_text()
UNITS = sorted((ROOT / "deploy/systemd").iterdir())


def command_of(role):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / f"deploy/systemd/seckill-{role}.service")
    return shlex.split(unit["Service"]["ExecStart"].removeprefix("/opt/seckill/bin/"))


def test_systemd_finds_no_fault_in_the_units(installed, tmp_path):
    debian_program("nginx")
    for unit in UNITS:
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("/opt/seckill/bin", str(installed))
        )
    command = [debian_program("systemd-analyze"), "verify", *tmp_path.iterdir()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, re.findall(".*seckill.*", result.stderr)) == (0, [])
    started = re.search("systemctl enable --now (.*)", RECIPE)[1].split()
    assert sorted(started) == [unit.stem for unit in UNITS]


def test_the_wheel_sells_over_https_by_the_recipe(installed, tmp_path):
    debian_program("nginx")
    port, certificate = free_port(), self_signed(tmp_path / "site.pem", "127.0.0.1")
    with contextlib.ExitStack() as running:
        settings = running.enter_context(empty_stores(tmp_path))
        for name, value in re.findall(r"^(SECKILL_\w+)=(.*)", RECIPE, re.MULTILINE):
            settings[name] = value.replace("$DOMAIN", "127.0.0.1")
        site = running.enter_context(Deployment(tmp_path / "site", settings, installed))
        site.prepare()
        text = nginx.shipped_configuration(site.folder, port, [site.url], edge=True)
        sed = shlex.split(
            re.search("^sed .*'", RECIPE, re.MULTILINE)[0]
            .replace("8080", f"127.0.0.1:{port}")
            .replace("443", f"127.0.0.1:{port}")
        )
        text = subprocess.check_output(sed, input=text, text=True)
        text = re.sub(r"/etc/letsencrypt/\S+pem", str(certificate), text)
        site.start(
            web=[*command_of("web"), "--port", site.port],
            worker=command_of("worker"),
            beat=command_of("beat"),
            nginx=nginx.nginx_program(nginx.nginx_with_lua(), site.folder, text, port).command,
        )
        url, trust = f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=certificate)
        assert "max-age" in httpx.get(f"{url}/", verify=trust).headers["strict-transport-security"]
        sell_pay_and_expire(running.enter_context(Shop(url, settings)))
        wait_for(lambda: site.run("seckill", "preflight").returncode == 0)
