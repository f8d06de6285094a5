"""A sale's report comes from PostgreSQL alone, so it outlasts the sale's time in Redis."""

from collections import Counter, defaultdict
from decimal import Decimal
from typing import Any

from django.db.models import Count, Q, Sum

from inventory.common.money import format_amount
from inventory.models import Sale
from orders.models import Payment, Status

State = Payment.State


def sale_report(sale: Sale) -> dict[str, Any]:
    def money(amount: Decimal | int) -> str:
        return format_amount(Decimal(amount), sale.currency)

    groups = sale.orders.values_list("variant", "status").annotate(Count("pk"), Sum("amount"))
    orders: defaultdict[int, Counter[str]] = defaultdict(Counter)
    amounts: defaultdict[int, defaultdict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for variant, status, count, amount in groups:
        orders[variant][status], amounts[variant][status] = count, amount
    in_all: Counter[str] = sum(orders.values(), Counter())
    placed = in_all.total() - in_all[Status.FAILED]
    payments = Payment.objects.filter(order_id__in=sale.orders.values("pk")).aggregate(
        in_part=Sum("refunded_amount", filter=Q(state=State.APPLIED), default=0),
        due=Count("pk", filter=Q(state=State.REFUND_DUE)),
    )
    return {
        "sale": sale.pk,
        "currency": sale.currency,
        "stock": sale.stock,
        "sold": sale.sold,
        "seconds_to_sell_out": sale.sold_out_at
        and max(0, (sale.sold_out_at - sale.first_opens_at).total_seconds()),
        "requests": dict(sale.answers.order_by("-count").values_list("outcome", "count")),
        "orders": {status: in_all[status] for status in Status.values},
        "conversion": round((in_all[Status.PAID] + in_all[Status.REFUNDED]) / placed, 4)
        if placed
        else None,
        "revenue": money(sum(each[Status.PAID] for each in amounts.values())),
        "refunds": money(sum(each[Status.REFUNDED] for each in amounts.values())),
        "partial_refunds": money(payments["in_part"]),
        "refunds_due": payments["due"],
        "variants": [
            {
                "sku": variant.sku,
                "name": variant.name,
                "stock": variant.stock,
                "sold": variant.sold,
                "orders": {status: orders[variant.number][status] for status in Status.values},
                "revenue": money(amounts[variant.number][Status.PAID]),
            }
            for variant in sale.variants.all()
        ],
    }
