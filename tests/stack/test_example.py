"""The example app runs in a Django project and a database of its own, beside a real stack."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from shutil import copytree

import psycopg
import pytest

from loadtests.shop import Shop, throwaway_stack, wait_for
from seckill.devstack.stack import unconfigured_environment
from tests.support import win_soon

APP = Path(__file__).parents[2] / "examples/flash_sales"
SETTINGS = """
import environ
SECRET_KEY, ROOT_URLCONF, ALLOWED_HOSTS = "the shop's", "urls", ["testserver"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"]
INSTALLED_APPS += ["flash_sales"]
MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware"]
MIDDLEWARE += ["django.contrib.auth.middleware.AuthenticationMiddleware"]
DATABASES = {{"default": environ.Env.db_url_config({DATABASE_URL!r}) | {{"NAME": "shop"}}}}
SECKILL_URL, SECKILL_OPERATOR_TOKEN = {url!r}, {OPERATOR_TOKEN!r}
SECKILL_JWT_SECRET = {SECKILL_JWT_SECRET!r}
"""
URLS = """
from django.urls import path
from flash_sales.views import sign_in
urlpatterns = [path("seckill/sign-in", sign_in)]
"""
LEND = """
from flash_sales.services import lend
product = Product.objects.create(name="Keyboard", stock=10)
key = "6f1c0a52-7d1e-4c0b-9a55-0d6b1f3e8a2"
for _ in range(2):
    lend(key=key + "1", product=product, units=5, **{terms})
lend(key=key + "2", product=product, units=2, **{terms} | {{"price": "cheap"}})
"""
SIGN_IN = """
import json
from django.test import Client
browser = Client()
answers = [browser.get("/seckill/sign-in", {{"return_to": {page!r}}})]
browser.force_login(User.objects.create(pk=41, username="ann"))
answers += [browser.get("/seckill/sign-in", {{"return_to": page}}) for page in {pages}]
print(json.dumps([each.get("Location", each.status_code) for each in answers]))
"""
# The process dies when Seckill has acted on a POST to this path, and before the shop knows it.
DIE = """
import os, time
from flash_sales import services
call = services.call
def dying(method, path, *more, **options):
    answer = call(method, path, *more, **options)
    if method == "POST" and path.endswith({path!r}) and answer.is_success:
        os._exit(9)
    return answer
services.call = dying
for _ in range(300):
    services.follow()
    time.sleep(0.2)
"""


@pytest.fixture
def stack():
    with throwaway_stack(web=1, workers=1, SECKILL_SALE_EVENTS="1") as stack:
        yield stack


def test_a_shop_that_crashes_and_repeats_counts_each_unit_once(stack, tmp_path):
    copytree(APP, tmp_path / APP.name)
    (tmp_path / "settings.py").write_text(SETTINGS.format(**stack.settings, url=stack.url))
    (tmp_path / "urls.py").write_text(URLS)
    with psycopg.connect(stack.settings["DATABASE_URL"], autocommit=True) as connection:
        connection.execute("CREATE DATABASE shop")
    env = unconfigured_environment() | {"DJANGO_SETTINGS_MODULE": "settings", "no_proxy": "*"}
    django, place = [sys.executable, "-m", "django"], {"cwd": tmp_path, "env": env, "text": True}

    def manage(*arguments, status=0):
        result = subprocess.run([*django, *arguments], capture_output=True, **place)
        assert result.returncode == status, result.stderr
        return result.stdout

    def run(program, status=0):
        return manage("shell", "-v0", "-c", program, status=status)

    def rows(columns, table):
        with psycopg.connect(stack.settings["DATABASE_URL"], dbname="shop") as connection:
            query = f"SELECT {columns} FROM flash_sales_{table} ORDER BY 1"
            return connection.execute(query).fetchall()

    manage("makemigrations", "flash_sales")
    manage("migrate")
    now = datetime.now(UTC)
    times = {"starts_at": f"{now}", "ends_at": f"{now + timedelta(hours=1)}"}
    run(LEND.format(terms={"price": "9.90", "currency": "CNY"} | times))
    run(DIE.format(path="sales"), status=9)
    assert rows("stock", "product") == [(3,)]

    with Shop(stack.url, stack.settings) as seckill:
        (sale,) = [each["id"] for each in seckill.operate("GET", "sales").json()["results"]]
        page = f"{stack.url}/sales/{sale}/"
        pages = [page, f"{stack.url}.example/", f"{stack.url}@shop.example/"]
        to_login, back, *refused = json.loads(run(SIGN_IN.format(page=page, pages=pages)))
        assert (to_login.startswith("/accounts/login/"), refused) == (True, [400, 400])
        ann = {"Authorization": f"Bearer {back.removeprefix(f'{page}#token=')}"}
        for buyer in ("41", "42", "43"):
            win_soon(seckill, sale, buyer)
        wait_for(lambda: len(seckill.orders(sale)) == 3)
        orders = {order["buyer"]: order for order in seckill.orders(sale)}
        assert seckill.get(f"/api/v1/orders/{orders['41']['id']}", headers=ann).status_code == 200
        seckill.pay(orders["41"]), seckill.pay(orders["42"])
        seckill.cancel("43", orders["43"]["id"])
        seckill.operate("POST", f"sales/{sale}/end")
        run(DIE.format(path="hand-back"), status=9)
        assert seckill.operate("GET", f"sales/{sale}").json()["stock"] == 2
        assert rows("taken_back", "loan")[0] == (0,)

        followers = [subprocess.Popen([*django, "follow_seckill"], **place) for _ in range(2)]
        try:
            wait_for(lambda: rows("taken_back", "loan") == [(2,), (3,)], 60, every=0.2)
            refund = {"reason": "Sent back", "restock": True}
            seckill.operate("POST", f"orders/{orders['42']['id']}/refund", refund)
            wait_for(lambda: rows("taken_back", "loan") == [(2,), (4,)], 60, every=0.2)
            assert [each.poll() for each in followers] == [None, None]
        finally:
            for each in followers:
                each.kill()
                each.wait()
        assert len(seckill.operate("GET", "sales").json()["results"]) == 1
    assert rows("stock", "product") == [(9,)]
    assert rows("buyer, status", "purchase") == [
        ("41", "paid"),
        ("42", "refunded"),
        ("43", "cancelled"),
    ]
    assert "price" in rows("refusal", "loan")[-1][0]
