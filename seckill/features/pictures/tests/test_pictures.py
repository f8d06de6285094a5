import io

import httpx
import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from PIL import Image
from rest_framework.authtoken.models import Token

from conftest import ORIGIN
from inventory.locks import SaleBusy
from inventory.models import Goods, Picture
from loadtests.nginx import shipped_nginx
from loadtests.shop import Shop, wait_for
from orders.jobs import clean_up
from seckill.features.pictures import pictures
from seckill.features.pictures.tests.files import plain, upload
from seckill.operating import sales
from tests.console.browsing import Page
from tests.support import code, later

LARGE = plain().ljust(2 * 2**20)  # Only a picture's routes take such a body.


@pytest.fixture
def goods(shop, settings):
    settings.SECKILL_PUBLIC_URL = str(shop.base_url)
    return Goods.objects.create(name="Lamp")


@pytest.fixture
def staff(client, secrets):
    client.force_login(User.objects.get(username="operator"))
    return client


def url_of(goods):
    return Goods.objects.get(pk=goods.pk).picture_url


def send_form(client, path, content, form=None, **edits):
    form = form or Page(client.get(path)).fields
    return client.post(path, form | edits | {"upload": SimpleUploadedFile("照片.png", content)})


def test_an_upload_reaches_the_sale_and_any_host_serves_it_for_good(shop, other_shop, goods):
    sale = shop.create_sale(1, goods=goods.pk)
    answer = upload(shop, goods.pk, LARGE, **{"Idempotency-Key": "k"})
    url = httpx.URL(answer.json()["picture_url"])
    assert (url.host, url.port) == (shop.base_url.host, shop.base_url.port)
    wait_for(lambda: other_shop.sale(sale)["picture_url"] == url)
    assert f'property="og:image" content="{url}"' in shop.get(f"/sales/{sale}/").text
    assert str(url) in LogEntry.objects.latest("pk").change_message

    served = other_shop.get(url.path, headers={"Origin": ORIGIN})
    assert Image.open(io.BytesIO(served.content)).size == (40, 30)
    assert served.headers["content-type"] == "image/webp"
    assert served.headers["cache-control"] == "public, max-age=31536000, immutable"
    assert served.headers["access-control-allow-origin"] == ORIGIN
    Picture.objects.all().delete()  # From here on, only memory has it.
    assert other_shop.get(f"{url.path}?v=2").content == served.content
    missing = shop.get(f"{pictures.FOLDER}{'0' * 32}.webp")
    assert (code(missing), missing.headers["cache-control"]) == ("not_found", "no-store")


def test_a_refused_upload_changes_nothing(shop, goods):
    url = upload(shop, goods.pk, plain()).json()["picture_url"]
    viewer = User.objects.create(username="viewer")
    viewer.user_permissions.add(Permission.objects.get(codename="view_goods"))
    as_viewer = {"Authorization": f"Token {Token.objects.create(user=viewer)}"}
    as_form = {"Content-Type": "multipart/form-data; boundary=x"}
    assert code(upload(shop, goods.pk, plain("blue"), **as_viewer)) == "forbidden"
    assert code(upload(shop, goods.pk + 1, plain("blue"))) == "not_found"
    assert code(upload(shop, goods.pk, b"")) == "invalid_request"
    assert code(upload(shop, goods.pk, bytes(15 * 2**20 + 1))) == "too_large"
    assert "not a form" in upload(shop, goods.pk, b"--x", **as_form).json()["detail"]
    assert code(shop.operate("PUT", f"goods/{goods.pk}", {"name": "x" * 20_000})) == "too_large"
    assert (url_of(goods), Picture.objects.count()) == (url, 1)


def test_without_a_public_url_the_address_is_that_of_the_upload(other_shop, goods, settings):
    settings.SECKILL_PUBLIC_URL, settings.ALLOWED_HOSTS = None, ["*"]
    url = upload(other_shop, goods.pk, plain()).json()["picture_url"]
    assert url.startswith(f"{other_shop.base_url}/")
    inside = upload(other_shop, goods.pk, plain(), Host="web:8000")
    assert "SECKILL_PUBLIC_URL" in inside.json()["detail"]


def test_an_edit_during_the_scaling_is_kept(goods):
    Goods.objects.update(name="Renamed")
    assert pictures.set_picture(goods=goods, content=plain()).picture_url == url_of(goods) != ""
    assert Goods.objects.get().name == "Renamed"


def test_the_address_survives_the_api_the_form_and_a_spreadsheet(shop, staff, goods, tmp_path):
    sale = shop.create_sale(1, goods=goods.pk, draft=True)
    read = upload(shop, goods.pk, plain()).json()
    for method in ("PUT", "PATCH"):
        assert shop.operate(method, f"goods/{goods.pk}", read).json() == read
    path = f"/admin/inventory/goods/{goods.pk}/change/"
    assert staff.post(path, Page(staff.get(path)).fields | {"name": "Pot"}).status_code == 302
    chosen = {"action": "export", "_selected_action": sale}
    (file := tmp_path / "sales.csv").write_bytes(
        staff.post("/admin/inventory/sale/", chosen).getvalue()
    )
    sales.delete_sale(sale_id=sale)
    Goods.objects.all().delete()
    clean_up()
    call_command("import_sales", file)
    assert Goods.objects.values_list("name", "picture_url").get() == ("Pot", read["picture_url"])
    assert shop.get(read["picture_url"]).is_success


def test_the_form_adds_and_replaces_a_picture(shop, staff, goods):
    form = Page(staff.get(path := "/admin/inventory/goods/add/")).fields
    # The same form comes twice by a double click, and then with another file by the Back button.
    for colour in ("red", "red", "blue"):
        assert send_form(staff, path, plain(colour), form, name="Pot").status_code == 302
    red, blue = Goods.objects.filter(name="Pot").order_by("pk")
    assert shop.get(red.picture_url).content != shop.get(blue.picture_url).content
    path = f"/admin/inventory/goods/{red.pk}/change/"
    assert send_form(staff, path, plain("blue")).status_code == 302
    assert url_of(red) == blue.picture_url
    assert f'<img src="{blue.picture_url}"' in staff.get(path).text
    history = staff.get(path.replace("change", "history"))
    assert f"{red.picture_url} → {blue.picture_url}" in history.text


def test_a_form_that_comes_back_says_what_became_of_the_file(shop, staff, goods, monkeypatch):
    def busy(sale):
        raise SaleBusy

    shop.create_sale(1, goods=goods.pk)
    monkeypatch.setattr(sales, "save_settings", busy)
    for content, edits, words in [
        (b"<svg/>", {}, "cannot be read as a JPEG"),
        (plain(), {"picture_url": "https://shop.example/1.png"}, "not both"),
        (plain(), {"name": ""}, "Choose its file again"),
        (plain(), {}, "Choose its file again"),
    ]:
        path = f"/admin/inventory/goods/{goods.pk}/change/"
        answer = send_form(staff, path, content, description="Typed", **edits)
        assert words in answer.text
        assert Page(answer).fields["description"] == ["Typed"]
    assert (url_of(goods), Picture.objects.count()) == ("", 0)


def test_a_picture_goes_a_day_after_the_last_goods_stopped_showing_it(goods):
    replaced, restored, on_a_cdn, uploaded_again, shown = (
        pictures.set_picture(goods=goods, content=plain(colour)).picture_url
        for colour in ("red", "green", "blue", "black", "white")
    )
    Goods.objects.create(name="A", picture_url=f"https://cdn.example{httpx.URL(on_a_cdn).path}?v=1")
    Goods.objects.create(name="Without a picture")
    clean_up()
    Goods.objects.create(name="B", picture_url=restored)
    pictures.store(webp=Picture.objects.get(urls=[uploaded_again]).content, site="")
    pictures.forget_unused_pictures(now=later(hours=23))
    assert Picture.objects.filter(urls=[replaced]).exists()
    pictures.forget_unused_pictures(now=later(hours=25))
    kept = {picture.urls[0] for picture in Picture.objects.all()}
    assert kept == {restored, on_a_cdn, uploaded_again, shown}


def test_addresses_follow_a_new_public_url(shop, goods, settings):
    sale = shop.create_sale(1, goods=goods.pk)
    path = httpx.URL(pictures.set_picture(goods=goods, content=plain()).picture_url).path
    own = Goods.objects.create(name="On a CDN", picture_url=f"https://cdn.example{path}")
    settings.SECKILL_PUBLIC_URL = "https://seckill.example"
    clean_up()
    assert (url_of(goods), url_of(own)) == (f"https://seckill.example{path}", own.picture_url)
    wait_for(lambda: shop.sale(sale)["picture_url"] == url_of(goods))


def test_nginx_passes_an_upload_and_keeps_the_picture(shop, goods, secrets, tmp_path):
    with shipped_nginx(tmp_path, str(shop.base_url)) as url, Shop(url, secrets) as front:
        path = httpx.URL(upload(front, goods.pk, LARGE).json()["picture_url"]).path
        assert [front.get(f"{path}?{n}").headers["x-cache"] for n in (1, 2)] == ["MISS", "HIT"]
        for form in ("add", f"{goods.pk}/change"):  # Only Django asks for a CSRF token.
            assert "CSRF" in front.post(f"/admin/inventory/goods/{form}/", content=LARGE).text
