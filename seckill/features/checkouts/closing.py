"""Before an order gives up its units, each of its checkouts is closed, or found to be paid.

A checkout is `open`, then `closing`, and ends as `closed` or `paid`. On the way it is `lapsing` if
its link cannot be closed, or `processing` if money is on its way. Until it ends, no other opens,
and orders/transitions.py lets its order neither expire nor be cancelled. That wait has no limit,
since a provider that gives no answer may have the money. Only an operator can cut it short.
"""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from inventory.common.batches import Thread
from inventory.common.client import Declined, NoAnswer
from inventory.common.errors import Problem
from inventory.database import PAGE_ROWS, database_now
from inventory.locks import bounded_transaction
from orders import lifecycle
from orders.models import Checkout, Order, Payment, Status
from orders.models.checkouts import Checkouts
from orders.payments import progress
from orders.payments.apply import apply_payments
from orders.payments.facts import Refused
from orders.payments.record import keep_refused, record_payments
from seckill.features.checkouts.providers import BY_NAME, SHOP_HOOK, Clients
from seckill.features.checkouts.providers.base import Verdict

# An open checkout is asked about too, so that a buyer whose notification is lost soon sees `paid`.
FIRST_LOOK, RAREST_LOOK = timedelta(seconds=10), timedelta(minutes=5)
RAREST_WHILE_HOLDING, RAREST_AFTERWARDS = timedelta(seconds=15), timedelta(hours=1)
LEAST_PAUSE = timedelta(seconds=2)  # A buyer who keeps asking must not use up the provider's rate.
KEEP_ASKING = timedelta(days=14)  # This limit is for a checkout that holds no order back.
UNREADABLE = (Problem, ValueError, KeyError, TypeError, AttributeError, RecursionError)
State = Checkout.State


def start_closing(checkouts: Checkouts) -> None:
    """A checkout whose link no buyer got cannot be paid, so its provider is not asked."""
    checkouts.filter(state=State.OPEN, linked_at=None).end(State.CLOSED)
    checkouts.filter(state=State.OPEN).update(state=State.CLOSING, ask_at=Now(), tries=0)


def start_closing_overdue(*, now: datetime) -> None:
    """Start to close the checkouts that are of no more use, and those of the shop that are due."""
    needs_none = ~Q(order__status=Status.PENDING) | Q(order__payment_processing=True)
    is_over = needs_none | Q(order__pay_by__lte=now) | Q(expires_at__lte=now)
    over = Checkout.objects.filter(is_over, state=State.OPEN)
    with transaction.atomic():
        free = over.select_for_update(skip_locked=True, of=["self"]).values_list("pk", flat=True)
        start_closing(Checkout.objects.filter(pk__any=list(free)))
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
        unended = order.checkout_set.unended()
        if SHOP_HOOK.has_checkout and not unended.filter(provider=SHOP_HOOK.name).exists():
            _ask_the_shop([order])
        start_closing(unended)
        return take_for_asking(unended)


def take_for_asking(checkouts: Checkouts) -> list[Checkout]:
    """Return those that the caller should ask about now. Beat will ask about the rest shortly."""
    unended = checkouts.unended()
    is_urgent = Q(state=State.CLOSING) | Q(state=State.LAPSING, expires_at__lt=Now())
    too_soon = Q(~is_urgent, asked_at__gt=Now() - LEAST_PAUSE)
    unended.filter(too_soon).update(ask_at=Now() + LEAST_PAUSE)
    due = unended.exclude(too_soon).exclude(state=State.OPEN, linked_at=None)
    taken = list(due.select_related("order__sale"))
    rows = Checkout.objects.filter(pk__any=[each.pk for each in taken]).unended()
    rows.update(asked_at=Now(), ask_at=Now() + RAREST_WHILE_HOLDING)  # The caller may die.
    return taken


async def ask_now(take: Callable[[], list[Checkout]], thread: Thread, clients: Clients) -> None:
    """Ask about the checkouts that `take` returns. The database is used only on `thread`."""
    if checkouts := await thread.run(take):
        await thread.run(partial(save_all, checkouts, await ask_all(clients, checkouts)))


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


async def ask_all(clients: Clients, checkouts: list[Checkout]) -> list[Verdict]:
    return await asyncio.gather(*(ask(clients, checkout) for checkout in checkouts))


async def ask(clients: Clients, checkout: Checkout) -> Verdict:
    """Look at a checkout that is open or being paid, or close any other. This uses no database."""
    provider = BY_NAME[checkout.provider]
    if not provider.has_checkout:
        return Verdict(None, error=f"This process needs {', '.join(provider.checkout_settings)}")
    call = provider.ask if checkout.state in (State.OPEN, State.PROCESSING) else provider.close
    try:
        return await call(clients[provider.name], checkout)
    except (NoAnswer, Declined, *UNREADABLE) as failure:
        return Verdict(None, error=in_words(failure))


def save_all(checkouts: list[Checkout], verdicts: list[Verdict]) -> None:
    """Store the answers about one order, and apply any payment, since somebody waits for it."""
    for checkout, verdict in zip(checkouts, verdicts, strict=True):
        save(checkout, verdict)
    if any(verdict.reports for verdict in verdicts):
        apply_payments(payments=Payment.objects.filter(order_id=checkouts[0].order_id))


def save(checkout: Checkout, verdict: Verdict) -> None:
    """Store an answer. A payment is recorded first, so the order is never free to expire."""
    now = database_now()
    for outcome in record_payments([(report, now) for report in verdict.reports]):
        if isinstance(outcome, Problem):
            keep_refused(Refused(checkout.provider, str(outcome), repr(verdict.reports).encode()))
            verdict = Verdict(None, error=str(outcome))
    row = Checkout.objects.filter(pk=checkout.pk)
    if verdict.state == State.PAID:
        row.end(State.PAID, error="")
    elif verdict.state == State.CLOSED:
        progress.end_closed(checkout)
    elif checkout.state == State.OPEN:
        pause = min(max(FIRST_LOOK, (now - checkout.created_at) / 2), RAREST_LOOK)
        asked = {"asked_at": now, "error": _storable(verdict.error)}
        row.filter(state=State.OPEN).update(ask_at=now + pause, **asked)
    elif checkout.order.status != Status.PENDING and now > checkout.expires_at + KEEP_ASKING:
        row.end(State.UNANSWERED)
    else:
        _ask_again_later(checkout, verdict, now)


def in_words(failure: Exception) -> str:
    is_own = isinstance(failure, NoAnswer | Declined)
    return _storable(str(failure) if is_own else f"Its answer cannot be read: {failure}")


def _ask_again_later(checkout: Checkout, verdict: Verdict, now: datetime) -> None:
    is_holding = checkout.order.status == Status.PENDING
    rarest = RAREST_WHILE_HOLDING if is_holding else RAREST_AFTERWARDS
    if verdict.state == State.PROCESSING:
        rarest = max(rarest, RAREST_LOOK)  # A bank debit takes days, and its end is notified.
    pause = min(timedelta(seconds=2 ** min(checkout.tries, 12)), rarest)
    if verdict.state == State.LAPSING:
        pause = min(pause, max(checkout.expires_at - now, timedelta(seconds=1)))
    # The buyer may have come back to a lapsing checkout meanwhile, which opened it again.
    Checkout.objects.filter(pk=checkout.pk).unended().exclude(state=State.OPEN).update(
        state=verdict.state or F("state"),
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
    times = dict.fromkeys(("created_at", "busy_until", "ask_at", "expires_at"), now)
    Checkout.objects.bulk_create(
        Checkout(order=order, number=order.checkouts + 1, state=State.CLOSING, **times)
        for order in orders
    )
    Order.objects.filter(pk__any=[each.pk for each in orders]).update(checkouts=F("checkouts") + 1)


def _storable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:200])


BEFORE_CANCELLING = [close_before_cancelling]
