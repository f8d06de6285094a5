"""A report comes from PostgreSQL alone, so it outlasts a sale's time in Redis.

The same few queries serve one sale, or all the sales of a campaign.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from django.db.models import Case, Count, F, OuterRef, Q, Subquery, Sum, When
from django.db.models.functions import Coalesce, Greatest, Least

from inventory.common.money import format_amount
from inventory.database import run_sql
from inventory.models import AnswerCount, Campaign, Sale
from orders.models import OWED, PAID_ITS_ORDER, SHOWN_STATE, Entry, Order, Payment, Status

Rows = list[Any]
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
_COUNT_ENTRIES = f"""
    SELECT sale_id, variant, {SHOWN_STATE}, entries, units FROM (
        SELECT sale_id, variant, state, order_id, count(*) AS entries, sum(quantity) AS units
        FROM orders_entry WHERE sale_id = ANY(%s) GROUP BY 1, 2, 3, 4) AS orders_entry"""
_AMOUNTS = ("revenue", "net_revenue", "refunds", "partial_refunds")


def demand_by_variant(sale: Sale) -> dict[int, dict[str, Any]]:
    return _demand(sale, _by_sale(run_sql(_COUNT_ENTRIES, [[sale.pk]]))[sale.pk])


def sale_report(sale: Sale) -> dict[str, Any]:
    return _reports([sale])[0]


def campaign_report(campaign: Campaign) -> dict[str, Any]:
    """Add up the reports of its published sales. Money is added up for each currency."""
    sales = Sale.objects.published().filter(campaign=campaign).order_by("starts_at", "pk")
    reports = _reports(list(sales.prefetch_related("variants")))

    def counts(name: str, always: Iterable[str] = ()) -> dict[str, int]:
        total = Counter(dict.fromkeys(always, 0))
        for report in reports:
            total.update(report[name])
        return dict(total)

    def money(name: str, currency: str) -> str:
        amounts = (Decimal(each[name]) for each in reports if each["currency"] == currency)
        return format_amount(sum(amounts, _ZERO), currency)

    orders = counts("orders", Status.values)
    return {
        "campaign": campaign.pk,
        **{name: sum(each[name] for each in reports) for name in ("stock", "sold", "refunds_due")},
        "requests": counts("requests"),
        "orders": orders,
        "entries": counts("entries", Entry.State.values),
        "conversion": _conversion(Counter(orders)),
        "currencies": [
            {"currency": currency} | {name: money(name, currency) for name in _AMOUNTS}
            for currency in sorted({each["currency"] for each in reports})
        ],
        "sales": reports,
    }


def _reports(sales: Sequence[Sale]) -> list[dict[str, Any]]:
    sale_ids = [sale.pk for sale in sales]
    placed = Order.objects.filter(sale__in=sale_ids)
    orders = _by_sale(
        placed.values_list("sale", "variant", "status").annotate(
            Count("pk"), Sum("amount"), net=Sum(NET_REVENUE)
        )
    )
    # Most payments were simply applied, and add nothing. Only the others need their sale.
    given_back = _OF_A_REFUNDED_ORDER | Q(refunded_amount__gt=0) | OWED
    payments = _by_sale(
        Payment.objects.filter(given_back, order_id__in=placed.values("pk"))
        .values_list(Subquery(Order.objects.filter(pk=OuterRef("order_id")).values("sale")))
        .annotate(
            whole=Sum(_GOODS_REFUNDED, filter=_OF_A_REFUNDED_ORDER, default=0),
            in_part=Sum("refunded_amount", filter=Q(state=State.APPLIED), default=0),
            due=Count("pk", filter=OWED),
        )
    )
    answers = AnswerCount.objects.filter(sale__in=sale_ids).order_by("-count")
    requests = _by_sale(answers.values_list("sale", "outcome", "count"))
    entries = _by_sale(run_sql(_COUNT_ENTRIES, [sale_ids]))
    return [
        _report(sale, orders[sale.pk], payments[sale.pk], requests[sale.pk], entries[sale.pk])
        for sale in sales
    ]


def _by_sale(rows: Iterable[Any]) -> defaultdict[int, Rows]:
    found = defaultdict(list)
    for sale_id, *rest in rows:
        found[sale_id].append(rest)
    return found


def _report(
    sale: Sale, groups: Rows, payments: Rows, requests: Rows, entries: Rows
) -> dict[str, Any]:
    def money(amount: Decimal | int) -> str:
        return format_amount(Decimal(amount), sale.currency)

    net: defaultdict[int, Decimal] = defaultdict(Decimal)
    orders: defaultdict[int, Counter[str]] = defaultdict(Counter)
    amounts: defaultdict[int, defaultdict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for variant, status, count, amount, kept in groups:
        net[variant] += kept
        orders[variant][status], amounts[variant][status] = count, amount
    in_all: Counter[str] = sum(orders.values(), Counter())
    refunds, partial_refunds, refunds_due = payments[0] if payments else (0, 0, 0)
    demand = _demand(sale, entries)
    return {
        "sale": sale.pk,
        "currency": sale.currency,
        "stock": sale.stock,
        "sold": sale.sold,
        "seconds_to_sell_out": sale.sold_out_at
        and max(0, (sale.sold_out_at - sale.first_opens_at).total_seconds()),
        "requests": dict(requests),
        "orders": {status: in_all[status] for status in Status.values},
        "entries": {
            state: sum(each["entries"][state] for each in demand.values())
            for state in Entry.State.values
        },
        "conversion": _conversion(in_all),
        "revenue": money(sum(each[Status.PAID] for each in amounts.values())),
        "net_revenue": money(sum(net.values())),
        "refunds": money(refunds),
        "partial_refunds": money(partial_refunds),
        "refunds_due": refunds_due,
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


def _conversion(orders: Counter[str]) -> float | None:
    placed = orders.total() - orders[Status.FAILED]
    return round((orders[Status.PAID] + orders[Status.REFUNDED]) / placed, 4) if placed else None


def _demand(sale: Sale, counted: Rows) -> dict[int, dict[str, Any]]:
    """Count each variant's entries by state, and the units that they want or wanted."""
    entries: defaultdict[int, Counter[str]] = defaultdict(Counter)
    wanted: Counter[int] = Counter()
    for variant, state, count, units in [*counted, *sale.forgotten_entries]:
        entries[variant][state] += count
        wanted[variant] += 0 if state == Entry.State.WITHDRAWN else units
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
