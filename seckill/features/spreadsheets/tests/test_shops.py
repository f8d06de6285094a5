"""Checks that Shopify's and WooCommerce's exports import, with a warning for each alteration."""

import re
from decimal import Decimal

import pytest
from django.core.management import CommandError

from inventory.models import Sale
from seckill.features.spreadsheets.tests.samples import OPTIONS, stored

pytestmark = pytest.mark.usefixtures("stores")

SHOPIFY = "Handle,Title,Option1 Value,Variant Inventory Qty,Variant Price,Published,Status\n"
WOOCOMMERCE = (
    "ID,Type,SKU,Name,Published,Description,Date sale price ends,Stock,Sale price,Regular price,"
    "Images,Parent,Attribute 1 value(s),Tags,Upsells\n"
)


def published():
    return list(Sale.objects.published().values_list("external_id", flat=True))


@pytest.mark.parametrize(
    "header",
    [
        "Handle,Title,Body (HTML),Vendor,Option1 Value,Variant SKU,"
        "Variant Inventory Qty,Variant Price,Variant Compare At Price,Image Src",
        "URL handle,Title,Description,Vendor,Option1 value,SKU,"
        "Inventory quantity,Price,Compare-at price,Product image URL",
    ],
)
def test_shopifys_export(run, header):
    rows = """
boot,Boot,<p>Warm &amp; dry.</p><p>Tall.</p>,Acme,8.5,,2,80,100,https://img.example/1.jpg
boot,,,,85,,3,90,120,https://img.example/2.jpg
boot,,,,,,,,,https://img.example/3.jpg
mug,Mug,,Acme,Default Title,'007,4,9.5,,
"""
    said = run(header + rows, *OPTIONS)
    assert [row[:6] for row in stored()] == [
        ("boot", "Boot", "boot-8-5", "8.5", 80, 2),
        ("boot", "Boot", "boot-85", "85", 90, 3),
        ("mug", "Mug", "007", "", Decimal("9.5"), 4),
    ]
    boot = Sale.objects.get(external_id="boot")
    assert (boot.list_price, boot.goods.description) == (100, "Warm & dry. Tall.")
    assert boot.goods.picture_url.endswith("1.jpg")
    for warning in (
        "Ignored columns: 'Vendor'",
        "Rows 2, 3, column .*SKU.*one is made from its options",
        "Rows 3, 4, column .*only the first is kept",
        "Row 3, column .*one list price",
    ):
        assert re.search(f"Warning: {warning}", said)


@pytest.mark.parametrize(
    ("state", "column"),
    [("true,archived", "Status"), ("true,draft", "Status"), ("FALSE,active", "Published")],
)
def test_a_product_that_shopify_does_not_offer_is_not_published(run, state, column):
    rows = f"boot,Boot,S,1,80,{state}\nboot,,L,1,80,,\nmug,Mug,,4,9,TRUE,active"
    said = run(SHOPIFY + rows, "--publish", *OPTIONS)
    assert f'Row 2, column "{column}": The shop does not offer this product' in said
    assert (published(), Sale.objects.count()) == (["mug"], 2)


@pytest.mark.parametrize(
    ("cell", "cause"), [("-3", "negative"), ("'-3", "negative"), ("", "blank")]
)
def test_a_negative_or_blank_quantity_of_shopifys_is_no_stock(run, cell, cause):
    said = run(f"{SHOPIFY}boot,Boot,S,2,80,,\nboot,,L,{cell},80,,", *OPTIONS)
    assert f'Row 3, column "Variant Inventory Qty": The quantity is {cause}' in said
    assert [row[5] for row in stored()] == [2, 0]


def test_a_long_description_is_cut_and_reported(run):
    said = run(f"Handle,Title,Description,Price,stock\nmug,Mug,{'x' * 1001},9,4", *OPTIONS)
    assert "This is cut to 1000 characters" in said
    assert len(Sale.objects.get().goods.description) == 1000


def test_woocommerces_export(run):
    rows = r"""1,variable,tee,Tee,1,<p>Soft.</p>\nLight.,,,,,"https://a.example/1.png, https://a.example/2.png",,"S, L",x,
2,"simple, virtual",,Salt &amp; pepper,1,,,4,,3,,,Blue,,
3,simple,cap,Cap,1,,2020-01-01,,16,18,,,,,
4,variation,tee-s,Tee - S,1,,,5,"19,50",25,,tee,S,,
5,variation,,Tee - L,1,,,6,,25,,id:1,L,,
"""  # noqa: E501
    said = run(WOOCOMMERCE + rows, "--publish", *OPTIONS)
    assert [row[:6] for row in stored()] == [
        ("1", "Tee", "tee-s", "S", Decimal("19.5"), 5),
        ("1", "Tee", "1-l", "L", 25, 6),
        ("2", "Salt & pepper", "", "", 3, 4),
        ("3", "Cap", "cap", "", 16, 0),
    ]
    tee, salt, cap = Sale.objects.published().order_by("pk")
    assert (tee.list_price, salt.list_price, cap.list_price) == (25, None, 18)
    assert tee.goods.description == "Soft. Light."
    assert tee.goods.picture_url == "https://a.example/1.png"
    assert "Ignored columns: 'Tags'\n" in said
    assert 'Row 4, column "Stock": The quantity is blank' in said
    assert 'Row 4, column "Sale price": This price holds for the whole sale' in said
    assert run(WOOCOMMERCE + rows, *OPTIONS).count("Published, and the same") == 3


@pytest.mark.parametrize("state", ["0", "-1", "'-1"])
def test_a_private_or_draft_product_of_woocommerces_is_not_published(run, state):
    rows = f"1,variable,tee,Tee,{state}\n2,variation,tee-s,,{state},,,5,,25,,tee\n"
    said = run(WOOCOMMERCE + rows + "3,simple,cap,Cap,1,,,1,,18", "--publish", *OPTIONS)
    assert 'Row 2, column "Published": The shop does not offer this product' in said
    assert (published(), Sale.objects.count()) == (["3"], 2)


@pytest.mark.parametrize(
    ("row", "warning", "stocks"),
    [
        ("3,grouped,set,Set,1", "Only simple and variable products", [5]),
        ("3,external,out,Out,1,,,,,30", "Only simple and variable products", [5]),
        ("3,simple,cap,Cap,1,,,1", "This has no price", [5]),
        ("3,variable,cap,Cap,1", "No variation is for sale", [5]),
        ("3,variation,cap-s,,1,,,1,,25,,cap,S", "lacks this variation's product", [5]),
        ("3,variation,tee-l,,0,,,1,,25,,tee,L", "This variation is disabled", [5]),
        ("3,variation,tee-l,,1,,,parent,,25,,tee,L", "cannot share their product's stock", [5, 0]),
        ("3,variation,tee-l,,1,,,,,25,,tee,L", "cannot share their product's stock", [5, 0]),
        ("3,variation,tee-l,,1,,,1,,25,,tee,", "is for any value", [5, 1]),
        ("3,variation,tee-l,,1,Long,,1,,25,,tee,L", "description are dropped", [5, 1]),
    ],
)
def test_what_a_sale_cannot_take_from_woocommerce_is_reported(run, row, warning, stocks):
    rows = '1,variable,tee,Tee,1,,,9,,,,,"S, L"\n2,variation,tee-s,,1,,,5,,25,,tee,S\n'
    assert re.search(f"Warning: Row 4.*{warning}", run(WOOCOMMERCE + rows + row, *OPTIONS))
    assert [each[5] for each in stored()] == stocks


def test_an_export_with_nothing_to_sell_is_refused_with_the_causes(run):
    with pytest.raises(CommandError, match=r"no sales.\nRow 2.*Only simple and variable"):
        run(WOOCOMMERCE + "3,grouped,set,Set,1", *OPTIONS)


def test_what_a_sale_cannot_hold_is_adapted_and_a_product_that_cannot_be_is_skipped(run):
    header = "Handle,Title,Option1 Value,Variant SKU,Variant Inventory Qty,Variant Price,Image Src"
    rows = [
        f"long,{'x' * 210},{'y' * 210},,1,5,https://img.example/{'z' * 500}",
        *(f"tee,Tee,{size},TEE,1,5," for size in "SM"),
        *(f"many,Many,{number},,1,5," for number in range(201)),
        "priceless,Priceless,,,1,,",
        "huge,Huge,,,99999999,5,",
    ]
    said = run("\n".join([header, *rows]), *OPTIONS)
    assert [(row[0], len(row[1]), row[2]) for row in stored()] == [
        ("long", 200, ""),
        ("tee", 3, "TEE-s"),
        ("tee", 3, "TEE-m"),
    ]
    for warning in ("cut to 200", "address cannot be used", "share this SKU", "1 to 200 variants"):
        assert warning in said
    assert said.count("The product is skipped.") == 3


def test_a_fault_in_a_column_that_the_operator_added_skips_nothing(run):
    content = (
        "Handle,Title,Variant Inventory Qty,Variant Price,per_buyer_limit\na,A,1,5,1\nb,B,1,5,x"
    )
    with pytest.raises(CommandError, match="Row 3"):
        run(content, *OPTIONS)


@pytest.mark.parametrize(
    "header",
    ["ID,Typ,Artikelnummer,Name,Bestand,Regulärer Preis", "ID,类型,SKU,名称,库存,常规售价"],
)
def test_an_export_in_another_language_is_named_as_such(run, header):
    with pytest.raises(CommandError, match="its headers are not in English"):
        run(f"{header}\n7,simple,T,Tea,3,5", *OPTIONS)
