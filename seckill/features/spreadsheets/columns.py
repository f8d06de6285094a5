"""Lists the template's columns, and the headers that other files give them.

Headers are compared in their `plain` form. That form has no letter case or punctuation, and no
remark such as "(required)" that cannot change what a column means.
"""

import re
import unicodedata
from collections.abc import Mapping

# The columns are in the template's order, and each has its other headers.
TEMPLATE = {
    "external_id": ("外部ID", "外部编号", "活动编号"),
    "name": ("goods", "product", "product name", "名称", "商品", "商品名称"),
    "sku": ("货号", "商家编码", "SKU编码"),
    "variant": ("variant name", "size", "规格", "规格名称", "尺码"),
    "price": ("sale price", "价格", "售价", "秒杀价", "单价"),
    "stock": ("quantity", "qty", "库存", "数量", "库存数量"),
    "currency": ("币种", "货币"),
    "starts_at": ("start", "starts", "start time", "开始", "开始时间"),
    "ends_at": ("end", "ends", "end time", "结束", "结束时间"),
    "slots": ("slot", "time slots", "time slot", "场次", "秒杀场次", "场次时间", "时段", "时间段"),
    "campaign": ("campaign name", "专场", "专场名称"),
    "campaign_limit": ("campaign limit per buyer", "专场限购", "专场每人限购", "专场限购数量"),
    "per_buyer_limit": ("limit", "limit per buyer", "限购", "每人限购", "限购数量"),
    "max_holds_per_buyer": ("orders per buyer", "每人下单次数"),
    "entry": ("entry rule", "入场规则", "入场方式"),
    "admit_per_second": ("buyers admitted per second", "每秒放行人数"),
    "draw_at": ("draw", "draw time", "开奖时间", "抽签时间"),
    "waiting_list": ("waitlist", "候补", "候补名单"),
    "offer_window_seconds": ("seconds to pay for a win", "中签支付时限", "中签支付时限（秒）"),
    "payment_window_seconds": ("seconds to pay", "支付时限", "支付时限（秒）"),
    "late_payment": ("逾期付款",),
    "needs_address": ("needs an address", "需要收货地址", "需要地址"),
    "required_claim": ("必需声明",),
    "list_price": ("原价", "划线价"),
    "title": ("标题",),
    "description": ("描述", "商品描述"),
    "picture_url": ("picture", "image", "图片", "图片链接", "图片地址"),
    "seckill_id": (),
}
# These columns describe one variant, and each gives the field that is named beside it.
OF_A_VARIANT = {"sku": "sku", "variant": "name", "price": "price", "stock": "stock"}
OPTIONS = tuple(f"option{number}" for number in range(1, 11))  # A shop's size, colour and so on.

# Shopify's product export has an older and a newer set of headers.
SHOPIFY = {
    "external_id": ("Handle", "URL handle"),
    "name": ("Title",),
    "description": ("Body (HTML)", "Description"),
    "picture_url": ("Image Src", "Product image URL"),
    "sku": ("Variant SKU", "SKU"),
    "price": ("Variant Price", "Price"),
    "list_price": ("Variant Compare At Price", "Compare-at price"),
    "stock": ("Variant Inventory Qty", "Inventory quantity"),
    "status": ("Status",),
    "published": ("Published", "Published on online store"),
    **{name: (f"Option{number} Value",) for number, name in enumerate(OPTIONS[:3], 1)},
}
WOOCOMMERCE = {
    "external_id": ("ID",),
    "type": ("Type",),
    "parent": ("Parent",),
    "published": ("Published",),
    "short_description": ("Short description",),
    "picture_url": ("Images",),
    "price": ("Regular price",),
    "sale_price": ("Sale price",),
    "sale_price_starts": ("Date sale price starts",),
    "sale_price_ends": ("Date sale price ends",),
    **{name: (f"Attribute {number} value(s)",) for number, name in enumerate(OPTIONS, 1)},
}


def plain(header: object) -> str:
    text = unicodedata.normalize("NFKC", str(header)).casefold()
    return re.sub(r"\((元|件|个|必填|选填|pcs|units|required|optional)\)|[\W_]", "", text)


def shop_of(headers: set[str]) -> str:
    """Name the shop whose export has these plain headers, or return "" for any other file."""
    if headers & {"handle", "urlhandle"}:
        return "shopify"
    if headers >= {"type", "regularprice"} and headers & {"published", "parent", "instock"}:
        return "woocommerce"
    return ""


def _by_header(columns: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    return {plain(header): name for name, others in columns.items() for header in (name, *others)}


# An operator may add any of the template's columns to a shop's export, under its own name.
_ADDED = {plain(name): name for name in TEMPLATE}
BY_HEADER = {
    "": _by_header(TEMPLATE),
    "shopify": _ADDED | _by_header(SHOPIFY),
    "woocommerce": _ADDED | _by_header(WOOCOMMERCE),
}
