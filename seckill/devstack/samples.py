"""With SECKILL_DEMO, `seckill up` keeps one sale of each entry rule to try."""

from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from inventory.models import Entry, Goods, Sale
from inventory.sales import create_sale

_SAMPLES = (
    (Entry.QUEUE, "Concert ticket 演唱会门票", "380.00", 50, timedelta(minutes=2)),
    (Entry.CAPTCHA, "Running shoes 跑鞋", "199.00", 20, timedelta()),
    (Entry.TICKET, "Headphones 降噪耳机", "299.00", 30, timedelta()),
    (Entry.OPEN, "Mechanical keyboard 机械键盘", "99.00", 100, timedelta()),
)


def create_samples() -> None:
    now = timezone.now().replace(microsecond=0)
    for entry, name, price, stock, starts_in in _SAMPLES:
        goods = Goods.objects.filter(name=name).first() or Goods.objects.create(
            name=name, description=f"A sample sale with the entry rule “{entry}”."
        )
        if not Sale.objects.filter(goods=goods, ends_at__gt=now, closed_at=None).exists():
            terms = {"goods": goods, "price": Decimal(price), "currency": "CNY", "stock": stock}
            if entry == Entry.CAPTCHA:
                terms["variants"] = [
                    {"sku": f"RUN-{size}", "name": f"EU {size}", "stock": 5}
                    for size in range(40, 44)
                ]
            times = {"starts_at": now + starts_in, "ends_at": now + timedelta(days=1)}
            create_sale(values={**terms, **times, "entry": entry.value})
