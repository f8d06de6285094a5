"""A sale's report comes from PostgreSQL alone, so it outlasts the sale's time in Redis."""

from collections import Counter, defaultdict
from decimal import Decimal
from typing import Any

from django.db.models import Case, Count, F, OuterRef, Q, Subquery, Sum, When
from django.db.models.functions import Coalesce, Greatest, Least

from inventory.common.money import format_amount
from inventory.database import run_sql
from inventory.models import Sale
from orders.models import OWED, PAID_ITS_ORDER, SHOWN_STATE, Entry, Payment, Status

State = Payment.State
_ZERO = Decimal(0)
# A payment's amount is already less its discount.
_GOODS = F("amount") - F("extra_amount")
# A refund counts against the goods first, except for what it says is shipping and tax.
_GOODS_REFUNDED = Least(F("refunded_amount") - F("refunded_extra_amount"), _GOODS)
_KEPT = Greatest(_GOODS - _GOODS_REFUNDED - F("lost_amount"), _ZERO)
_OF_A_REFUNDED_ORDER = Q(state=State.REFUNDED, reason="") | Q(reason=Payment.Reason.REFUND_FAILED)
_PAYING = Payment.objects.filter(PAID_ITS_ORDER, order_id=OuterRef("pk")).order_by("pk")
# An order's net revenue is its goods' price, less discounts, refunds and lost disputes.
NET_REVENUE = Case(
    When(
        status__in=(Status.PAID, Status.REFUNDED),
        then=Coalesce(Subquery(_PAYING.values_list(_KEPT)[:1]), _ZERO),
    ),
    default=_ZERO,
)


def demand_by_variant(sale: Sale) -> dict[int, dict[str, Any]]:
    entries, wanted = count_entries(sale)
    return {
        variant.number: {
            "sku": variant.sku,
            "name": variant.name,
            "stock": variant.stock,
            "units_wanted": wanted[variant.number],
            "entries": {state: entries[variant.number][state] for state in Entry.State.values},
        }
        for variant in sale.variants.all()
    }


def sale_report(sale: Sale) -> dict[str, Any]:
    def money(amount: Decimal | int) -> str:
        return format_amount(Decimal(amount), sale.currency)

    groups = sale.orders.values_list("variant", "status").annotate(
        Count("pk"), Sum("amount"), net=Sum(NET_REVENUE)
    )
    net: defaultdict[int, Decimal] = defaultdict(Decimal)
    orders: defaultdict[int, Counter[str]] = defaultdict(Counter)
    amounts: defaultdict[int, defaultdict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for variant, status, count, amount, kept in groups:
        net[variant] += kept
        orders[variant][status], amounts[variant][status] = count, amount
    in_all: Counter[str] = sum(orders.values(), Counter())
    placed = in_all.total() - in_all[Status.FAILED]
    payments = Payment.objects.filter(order_id__in=sale.orders.values("pk")).aggregate(
        whole=Sum(_GOODS_REFUNDED, filter=_OF_A_REFUNDED_ORDER, default=0),
        in_part=Sum("refunded_amount", filter=Q(state=State.APPLIED), default=0),
        due=Count("pk", filter=OWED),
    )
    demand = demand_by_variant(sale)
    return {
        "sale": sale.pk,
        "currency": sale.currency,
        "stock": sale.stock,
        "sold": sale.sold,
        "seconds_to_sell_out": sale.sold_out_at
        and max(0, (sale.sold_out_at - sale.first_opens_at).total_seconds()),
        "requests": dict(sale.answers.order_by("-count").values_list("outcome", "count")),
        "orders": {status: in_all[status] for status in Status.values},
        "entries": {
            state: sum(each["entries"][state] for each in demand.values())
            for state in Entry.State.values
        },
        "conversion": round((in_all[Status.PAID] + in_all[Status.REFUNDED]) / placed, 4)
        if placed
        else None,
        "revenue": money(sum(each[Status.PAID] for each in amounts.values())),
        "net_revenue": money(sum(net.values())),
        "refunds": money(payments["whole"]),
        "partial_refunds": money(payments["in_part"]),
        "refunds_due": payments["due"],
        "variants": [
            {
                **demand[variant.number],
                "sold": variant.sold,
                "orders": {status: orders[variant.number][status] for status in Status.values},
                "revenue": money(amounts[variant.number][Status.PAID]),
                "net_revenue": money(net[variant.number]),
            }
            for variant in sale.variants.all()
        ],
    }


_COUNT = f"""
    SELECT variant, {SHOWN_STATE}, entries, units FROM (
        SELECT sale_id, variant, state, order_id, count(*) AS entries, sum(quantity) AS units
        FROM orders_entry WHERE sale_id = %(sale)s GROUP BY 1, 2, 3, 4) AS orders_entry"""


def count_entries(sale: Sale) -> tuple[dict[int, Counter[str]], Counter[int]]:
    """Return each variant's entries by state, and the units that they want or wanted."""
    entries: defaultdict[int, Counter[str]] = defaultdict(Counter)
    wanted: Counter[int] = Counter()
    for variant, state, count, units in run_sql(_COUNT, {"sale": sale.pk}):
        entries[variant][state] += count
        wanted[variant] += 0 if state == Entry.State.WITHDRAWN else units
    return entries, wanted
