"""The template's columns, and what other files call them."""

import re
import unicodedata

# Each column, in the template's order, with its other names. Case and punctuation do not
# count, nor a remark that cannot change the meaning.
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
    "per_buyer_limit": ("limit", "limit per buyer", "限购", "每人限购", "限购数量"),
    "max_holds_per_buyer": ("orders per buyer", "每人下单次数"),
    "entry": ("entry rule", "入场规则", "入场方式"),
    "admit_per_second": ("buyers admitted per second", "每秒放行人数"),
    "payment_window_seconds": ("seconds to pay", "支付时限", "支付时限（秒）"),
    "late_payment": ("逾期付款",),
    "required_claim": ("必需声明",),
    "list_price": ("原价", "划线价"),
    "title": ("标题",),
    "description": ("描述", "商品描述"),
    "picture_url": ("picture", "image", "图片", "图片链接", "图片地址"),
}
# Shopify's product export, by its older and its newer names.
SHOPIFY = {
    "external_id": ("Handle", "URL handle"),
    "name": ("Title",),
    "description": ("Body (HTML)", "Description"),
    "picture_url": ("Image Src", "Product image URL"),
    "sku": ("Variant SKU", "SKU"),
    "price": ("Variant Price", "Price"),
    "list_price": ("Variant Compare At Price", "Compare-at price"),
    "stock": ("Variant Inventory Qty", "Inventory quantity"),
    "option1": ("Option1 Value",),
    "option2": ("Option2 Value",),
    "option3": ("Option3 Value",),
}


def plain(header: object) -> str:
    text = unicodedata.normalize("NFKC", str(header)).casefold()
    return re.sub(r"\((元|件|个|必填|选填|pcs|units|required|optional)\)|[\W_]", "", text)


def by_header(columns: dict[str, tuple[str, ...]]) -> dict[str, str]:
    return {plain(header): name for name, others in columns.items() for header in (name, *others)}


OURS = by_header(TEMPLATE)
# One may add the times and the limit to Shopify's export.
SHOPIFYS = {plain(name): name for name in TEMPLATE} | by_header(SHOPIFY)
HANDLES = {plain(header) for header in SHOPIFY["external_id"]}
