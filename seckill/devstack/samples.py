"""With SECKILL_DEMO, `seckill up` keeps one sale of each entry rule to try."""

from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from inventory.models import EntryRule, Goods, Sale
from seckill.operating.sales import create_sale

_SAMPLES = (
    (EntryRule.QUEUE, "Concert ticket 演唱会门票", "380.00", 50, timedelta(minutes=2)),
    (EntryRule.CAPTCHA, "Running shoes 跑鞋", "199.00", 20, timedelta()),
    (EntryRule.TICKET, "Headphones 降噪耳机", "299.00", 30, timedelta()),
    (EntryRule.OPEN, "Mechanical keyboard 机械键盘", "99.00", 100, timedelta()),
    (EntryRule.RAFFLE, "Signed record 签名唱片", "120.00", 10, timedelta()),
)


def create_samples() -> None:
    now = timezone.now().replace(microsecond=0)
    for entry, name, price, stock, starts_in in _SAMPLES:
        goods = Goods.objects.filter(name=name).first() or Goods.objects.create(
            name=name, description=f"A sample sale with the entry rule “{entry}”."
        )
        if not Sale.objects.filter(goods=goods, ends_at__gt=now, closed_at=None).exists():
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
