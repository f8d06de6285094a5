"""With SECKILL_DEMO, `seckill up` keeps one sale of each entry rule to try, and a campaign."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from django.utils import timezone

from inventory.common.features import collect
from inventory.models import Campaign, EntryRule, Goods, Sale
from inventory.slots import Slot
from seckill.operating.campaigns import create_campaign
from seckill.operating.sales import create_sale

PICTURES = Path(__file__).with_name("pictures")
CAMPAIGN = "Flash sale day 限时秒杀"
SLOT = timedelta(hours=2)
_NAMES = {
    "backpack": "City backpack 通勤双肩包",
    "camera": "Compact camera 复古相机",
    "headphones": "Headphones 降噪耳机",
    "kettle": "Electric kettle 电热水壶",
    "keyboard": "Mechanical keyboard 机械键盘",
    "lamp": "Desk lamp 护眼台灯",
    "record": "Signed record 签名唱片",
    "shoes": "Running shoes 跑鞋",
    "speaker": "Portable speaker 蓝牙音箱",
    "ticket": "Concert ticket 演唱会门票",
    "watch": "Sports watch 运动手表",
}
_SAMPLES = (
    (EntryRule.QUEUE, "ticket", "380.00", 50, timedelta(minutes=2)),
    (EntryRule.CAPTCHA, "shoes", "199.00", 20, timedelta()),
    (EntryRule.TICKET, "headphones", "299.00", 30, timedelta()),
    (EntryRule.OPEN, "keyboard", "99.00", 100, timedelta()),
    (EntryRule.RAFFLE, "record", "120.00", 10, timedelta()),
)
# Each has its price, its list price, the units of one slot, and the numbers of its slots.
_IN_THE_CAMPAIGN = (
    ("watch", 499, 899, 10, range(6)),
    ("camera", 599, 999, 2, (0, 2, 4)),
    ("speaker", 129, 259, 20, range(6)),
    ("kettle", 59, 139, 30, range(6)),
    ("backpack", 89, 199, 15, (0, 1, 3, 5)),
    ("lamp", 69, 159, 25, range(6)),
)


def create_samples() -> None:
    now = timezone.now().replace(microsecond=0)
    not_over = Sale.objects.filter(ends_at__gt=now, closed_at=None)
    for entry, thing, price, stock, starts_in in _SAMPLES:
        goods = _goods(thing, f"A sample sale with the entry rule “{entry}”.")
        if not not_over.filter(goods=goods).exists():
            terms = {"goods": goods, "price": Decimal(price), "currency": "CNY", "stock": stock}
            terms["waiting_list"] = entry != EntryRule.OPEN
            if entry == EntryRule.CAPTCHA:
                terms["variants"] = [
                    {"sku": f"RUN-{size}", "name": f"EU {size}", "stock": 5}
                    for size in range(40, 44)
                ]
            times = {"starts_at": now + starts_in, "ends_at": now + timedelta(days=1)}
            if entry == EntryRule.RAFFLE:
                times["draw_at"] = now + timedelta(minutes=5)
            create_sale(values={**terms, **times, "entry": entry.value})
    if not not_over.filter(campaign__name=CAMPAIGN).exists():
        campaign = create_campaign(values={"name": CAMPAIGN, "per_buyer_limit": 3})
        _fill(campaign, timezone.localtime(now).replace(minute=0, second=0).astimezone(UTC))


def _fill(campaign: Campaign, start: datetime) -> None:
    for thing, price, list_price, units, numbers in _IN_THE_CAMPAIGN:
        slots = [Slot(start + n * SLOT, start + (n + 1) * SLOT, units) for n in numbers]
        goods = _goods(thing, "A sample sale with slots, in a campaign.")
        terms = {"goods": goods, "campaign": campaign, "slots": slots, "stock": units * len(slots)}
        prices = {"price": Decimal(price), "list_price": Decimal(list_price), "currency": "CNY"}
        create_sale(values=terms | prices)


def _goods(thing: str, description: str) -> Goods:
    name = _NAMES[thing]
    goods = Goods.objects.filter(name=name).first()
    goods = goods or Goods.objects.create(name=name, description=description)
    if not goods.picture_url:
        for set_picture in collect("samples", "PICTURE_SETTERS"):
            set_picture(goods=goods, content=(PICTURES / f"{thing}.webp").read_bytes())
    return goods
