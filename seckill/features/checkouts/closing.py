"""Before an order gives up its units, each of its checkouts is closed, or found to be paid.

A checkout is `open`, then `closing`, and ends as `closed` or `paid`. Until it ends, it holds its
order back: orders/transitions.py lets no such order expire or be cancelled. A provider that gives
no answer holds it only until `holds_until`, but is still asked afterwards, since it may have money.
"""

import asyncio
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from inventory.common.client import Declined, NoAnswer
from inventory.common.errors import Problem
from inventory.database import PAGE_ROWS, database_now
from inventory.locks import bounded_transaction
from orders import lifecycle
from orders.models import Checkout, Order, Payment, Status
from orders.models.checkouts import BEING_PAID
from orders.payments.apply import apply_payments
from orders.payments.facts import Refused
from orders.payments.record import keep_refused, record_payments
from seckill.features.checkouts.providers import BY_NAME, SHOP_HOOK, Clients
from seckill.features.checkouts.providers.base import Verdict

LONGEST_WAIT = timedelta(minutes=30)
# An open checkout is asked about too, so that a buyer whose notification is lost soon sees `paid`.
FIRST_LOOK, RAREST_LOOK = timedelta(seconds=10), timedelta(minutes=5)
RAREST_WHILE_HOLDING, RAREST_AFTERWARDS = timedelta(seconds=15), timedelta(hours=1)
KEEP_ASKING = timedelta(days=14)  # A bank debit can take this long.
UNREADABLE = (Problem, ValueError, KeyError, TypeError, AttributeError, RecursionError)
State = Checkout.State


def start_closing(checkouts: QuerySet[Checkout]) -> None:
    checkouts.filter(state=State.OPEN).update(state=State.CLOSING, ask_at=Now(), tries=0)


def start_closing_overdue(*, now: datetime) -> None:
    """Start to close the checkouts that are of no more use, and those of the shop that are due."""
    has_ended = ~Q(order__status=Status.PENDING)
    is_over = has_ended | Q(order__pay_by__lte=now) | Q(expires_at__lte=now)
    over = Checkout.objects.filter(is_over, state=State.OPEN)
    with transaction.atomic():
        free = over.select_for_update(skip_locked=True, of=["self"]).values("pk")
        start_closing(Checkout.objects.filter(pk__in=free))
    if SHOP_HOOK.has_checkout:
        with bounded_transaction():
            unasked = lifecycle.overdue_orders(now=now).exclude(lifecycle.SHOP_WAS_ASKED)
            _ask_the_shop(
                list(unasked.select_for_update(skip_locked=True, no_key=True)[:PAGE_ROWS])
            )


def begin_cancelling(orders: QuerySet[Order]) -> list[Checkout]:
    """Return the checkouts that must be closed before this order can be cancelled."""
    with bounded_transaction():
        order = orders.filter(status=Status.PENDING).select_for_update(no_key=True).first()
        if order is None:
            return []
        unended = order.checkout_set.filter(state__in=Checkout.UNENDED)
        if SHOP_HOOK.has_checkout and not unended.filter(provider=SHOP_HOOK.name).exists():
            _ask_the_shop([order])
        start_closing(unended)
        # A buyer who keeps cancelling a payment in progress must not use up the provider's rate.
        unended = unended.exclude(Q(BEING_PAID, asked_at__gt=Now() - RAREST_WHILE_HOLDING))
        unended.update(ask_at=Now() + RAREST_WHILE_HOLDING)  # Beat asks only if the caller dies.
        return list(unended.select_related("order__sale"))


def close_before_cancelling(*, order: Order) -> None:
    """Close an order's checkouts, on a thread that may wait. The gate does this without one."""

    async def ask_over_new_clients() -> list[Verdict]:
        clients = Clients()
        try:
            return await ask_all(clients, checkouts)
        finally:
            await clients.close()

    if checkouts := begin_cancelling(Order.objects.filter(pk=order.pk)):
        save_all(checkouts, asyncio.run(ask_over_new_clients()))
        # A payment that was found must stay applied when the caller's transaction is refused.
        apply_payments(payments=Payment.objects.filter(order_id=order.pk))


async def ask_all(clients: Clients, checkouts: list[Checkout]) -> list[Verdict]:
    return await asyncio.gather(*(ask(clients, checkout) for checkout in checkouts))


async def ask(clients: Clients, checkout: Checkout) -> Verdict:
    """Look at an open checkout, or close any other. This uses no database."""
    provider = BY_NAME[checkout.provider]
    if not provider.has_checkout:
        return Verdict(None, error=f"This process needs {', '.join(provider.checkout_settings)}")
    call = provider.ask if checkout.state == State.OPEN else provider.close
    try:
        return await call(clients[provider.name], checkout)
    except (NoAnswer, Declined, *UNREADABLE) as failure:
        return Verdict(None, error=in_words(failure))


def save_all(checkouts: list[Checkout], verdicts: list[Verdict]) -> None:
    for checkout, verdict in zip(checkouts, verdicts, strict=True):
        save(checkout, verdict)


def save(checkout: Checkout, verdict: Verdict) -> None:
    """Store an answer. A payment is recorded first, so the order is never free to expire."""
    now = database_now()
    for outcome in record_payments([(report, now) for report in verdict.reports]):
        if isinstance(outcome, Problem):
            keep_refused(Refused(checkout.provider, str(outcome), repr(verdict.reports).encode()))
            verdict = Verdict(None, error=str(outcome))
    row = Checkout.objects.filter(pk=checkout.pk)
    if verdict.state in (State.CLOSED, State.PAID):
        row.end(verdict.state, error="")
    elif checkout.state == State.OPEN:
        pause = min(max(FIRST_LOOK, (now - checkout.created_at) / 2), RAREST_LOOK)
        asked = {"asked_at": now, "error": _storable(verdict.error)}
        row.filter(state=State.OPEN).update(ask_at=now + pause, **asked)
    elif now > checkout.expires_at + KEEP_ASKING:
        row.end(State.UNANSWERED)
    else:
        _ask_again_later(checkout, verdict, now)


def in_words(failure: Exception) -> str:
    is_own = isinstance(failure, NoAnswer | Declined)
    return _storable(str(failure) if is_own else f"Its answer cannot be read: {failure}")


def _ask_again_later(checkout: Checkout, verdict: Verdict, now: datetime) -> None:
    order, holds_until = checkout.order, checkout.holds_until
    rarest = RAREST_WHILE_HOLDING if order.status == Status.PENDING else RAREST_AFTERWARDS
    pause = min(timedelta(seconds=2 ** min(checkout.tries, 12)), rarest)
    if verdict.state == State.LAPSING:
        pause = min(pause, max(checkout.expires_at - now, timedelta(seconds=1)))
    elif checkout.provider != SHOP_HOOK.name:
        # A checkout may lapse at the very deadline. Releasing then would let a moment's silence
        # cost a buyer who has paid the order. So the provider gets one more payment window.
        window = min(order.pay_by - order.created_at, LONGEST_WAIT)
        holds_until = max(holds_until or now + window, order.pay_by + window, checkout.expires_at)
    Checkout.objects.filter(pk=checkout.pk, state__in=Checkout.UNENDED).update(
        state=verdict.state or State.CLOSING,
        remote_id=checkout.remote_id,
        holds_until=holds_until,
        asked_at=now,
        ask_at=now + pause,
        tries=F("tries") + 1,
        error=_storable(verdict.error),
    )


def _ask_the_shop(orders: list[Order]) -> None:
    """Give each of these locked orders a row for whatever checkout the shop may have opened."""
    if not orders:
        return
    now = database_now()
    times = dict.fromkeys(("created_at", "busy_until", "ask_at"), now)
    times |= dict.fromkeys(("expires_at", "holds_until"), now + LONGEST_WAIT)
    Checkout.objects.bulk_create(
        Checkout(order=order, number=order.checkouts + 1, state=State.CLOSING, **times)
        for order in orders
    )
    Order.objects.filter(pk__any=[each.pk for each in orders]).update(checkouts=F("checkouts") + 1)


def _storable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:200])


BEFORE_CANCELLING = [close_before_cancelling]
