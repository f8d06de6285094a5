"""Pages, static files and the list of sales, from memory."""

import re

import pytest

from loadtests.shop import wait_for
from seckill.gate import pages
from seckill.http import shared
from seckill.http.bridge import DjangoBridge
from tests.support import at_once


@pytest.fixture
def renders(monkeypatch):
    seen, answer = [], DjangoBridge.answer
    monkeypatch.setattr(DjangoBridge, "answer", lambda *a: seen.append(a[1].path) or answer(*a))
    return seen


@pytest.fixture
def crowded(shop_with, monkeypatch):
    monkeypatch.setattr(shared, "CROWD_PER_S", 0)
    for name in ("LIST_LASTS_S", "PAGE_LASTS_S"):
        monkeypatch.setattr(pages, name, 600)
    return shop_with()


def test_a_crowd_costs_one_render_for_each_language(crowded, renders):
    page = f"/sales/{crowded.create_sale(1)}/"
    renders.clear()

    def visit(number):
        language = ("zh-CN,zh;q=0.9", "en-GB", "de")[number % 3]
        answer = crowded.get(f"{page}?utm={number}", headers={"Accept-Language": language})
        assert "set-cookie" not in answer.headers
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert "media-src data:" in answer.headers["content-security-policy"]
        return re.search(r'<html lang="(.*?)"', answer.text)[1]

    assert at_once(*(lambda n=n: visit(n) for n in range(12))) == ["zh-hans", "en", "en"] * 4
    chosen = crowded.get(page, headers={"Cookie": "a=b; django_language=zh-hans"})
    assert ("立即抢购" in chosen.text, renders) == (True, [page, page])


def test_a_refusal_is_not_kept_and_hosts_do_not_share(crowded):
    assert crowded.get("/", headers={"Host": "other.example"}).status_code == 400
    assert crowded.get("/").status_code == 200
    assert crowded.get("/", headers={"Host": "other.example"}).status_code == 400
    sale = crowded.create_sale(1, draft=True)
    assert crowded.get(f"/sales/{sale}/").status_code == 404
    crowded.operate("PATCH", f"sales/{sale}", {"draft": False})
    assert crowded.get(f"/sales/{sale}/").status_code == 200


def test_an_old_copy_is_replaced(crowded, monkeypatch):
    assert crowded.get("/api/v1/sales").json()["results"] == []
    crowded.create_sale(1)
    assert crowded.get("/api/v1/sales").json()["results"] == []
    monkeypatch.setattr(pages, "LIST_LASTS_S", 0)
    wait_for(lambda: crowded.get("/api/v1/sales").json()["results"])


def test_without_a_crowd_a_change_shows_at_once(shop_with):
    shop = shop_with()
    for count in (1, 2):
        shop.create_sale(1)
        assert len(shop.get("/api/v1/sales").json()["results"]) == count


def test_memory_is_bounded(crowded, renders, monkeypatch):
    monkeypatch.setattr(shared, "MAX_BYTES", 10_000)
    for query in "abca":
        crowded.get(f"/api/v1/sales?{query}")
    assert len(renders) == 4


@pytest.mark.parametrize("path", ["/", "/static/seckill/client.js", "/static/admin/css/base.css"])
def test_an_answer_is_compressed_if_wanted_and_not_sent_twice(shop, path):
    small, plain = shop.get(path), shop.get(path, headers={"Accept-Encoding": "gzip;q=0, br"})
    assert (small.headers["content-encoding"], small.content) == ("gzip", plain.content)
    assert "content-encoding" not in plain.headers
    assert "Accept-Encoding" in small.headers["vary"]
    again = shop.get(path, headers={"If-None-Match": small.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")


def test_only_an_address_that_changes_with_its_file_is_kept_for_long(shop):
    files = re.findall(r'"(/static/[^"]+)"', shop.get(f"/sales/{shop.create_sale(1)}/").text)
    assert len(files) == 2
    for path in files:
        assert "immutable" in shop.get(path).headers["cache-control"]
        assert (
            shop.get(re.sub("/[0-9a-f]{12}/", "/0/", path)).headers["cache-control"] == "no-store"
        )
    client = shop.get("/static/seckill/client.js", headers={"Range": "bytes=0-1"})
    assert (client.status_code, client.text) == (206, "//")
    assert "immutable" not in client.headers["cache-control"]
