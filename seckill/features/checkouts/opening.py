"""This module opens a checkout for a buyer, or finds the one that they have.

An order has at most one way to be paid, so any earlier checkout is closed first.

The intent is stored before the provider is called, so a crash leaves no checkout that Seckill does
not know. The link is stored before the buyer gets it, and only while the checkout is still open.
The call between the two holds no lock and no thread.
"""

import asyncio
import time
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, ClassVar, NamedTuple

import msgspec
import segno
from django.db.models import F
from django.db.models.functions import Now
from msgspec import UNSET, Meta, UnsetType

from inventory.common.batches import Thread
from inventory.common.client import DEADLINE_S, Declined, NoAnswer
from inventory.common.errors import Code, Problem, invalid
from inventory.database import database_now
from inventory.locks import bounded_transaction
from orders import actions, lifecycle
from orders.models import Checkout, Order, Payment, Status
from orders.payments.senders import checkout_providers
from seckill.features.checkouts import closing
from seckill.features.checkouts.providers import BY_NAME, Clients
from seckill.features.checkouts.providers.base import Opened, Provider

MAX_PER_PROVIDER, COUNTED_MINUTES = 10, 15  # This limits an order's checkouts at each provider.
TIME_TO_PAY = timedelta(seconds=30)  # A checkout with less left is replaced, if a later one can be.
LOOK_AGAIN_S = 0.2
CALL_TAKES = timedelta(seconds=DEADLINE_S + 1)
PAUSE_AFTER_FAILURE = timedelta(seconds=1)
State = Checkout.State


class Terms(NamedTuple):
    order_id: int
    buyer: str
    provider: str  # It may be empty if only one takes the order's currency.
    device: str
    insists_on_device: bool  # Without this, a checkout that was opened for another device will do.
    address: str
    return_url: str  # It may have the blanks {sale} and {order_id}.


class CheckoutLink(msgspec.Struct):
    component: ClassVar[str] = "Checkout"
    provider: str
    url: str
    expires_at: Annotated[datetime, Meta(tz=True)]
    qr_code: Annotated[str | UnsetType, Meta(description="Show this data: URL instead.")] = UNSET


class _InTheWay(Exception):
    """An earlier checkout of this order has not ended."""

    def __init__(self, order: Order) -> None:
        self.order = order


async def open_checkout(terms: Terms, thread: Thread, clients: Clients) -> CheckoutLink:
    """Return the checkout's document. The database is used only on `thread`."""
    try:
        return await _open(terms, thread, clients)
    except _InTheWay as earlier:
        take = partial(closing.take_for_asking, earlier.order.checkout_set.all())
        await closing.ask_now(take, thread, clients)
    try:
        return await _open(terms, thread, clients)
    except _InTheWay as earlier:
        raise await thread.run(partial(actions.still_payable, earlier.order)) from None


async def _open(terms: Terms, thread: Thread, clients: Clients) -> CheckoutLink:
    give_up_at = time.monotonic() + CALL_TAKES.total_seconds()
    while time.monotonic() < give_up_at:
        checkout, must_call = await thread.run(partial(_intend, terms))
        if not must_call:
            if checkout.url:
                return await thread.run(partial(_document, checkout))
            await asyncio.sleep(LOOK_AGAIN_S)  # Another request is opening it.
            continue
        provider = BY_NAME[checkout.provider]
        try:
            link = await provider.open(clients[provider.name], checkout)
        except (Declined, NoAnswer, *closing.UNREADABLE) as failure:
            await thread.run(partial(_save_failure, checkout, failure))
            if not isinstance(failure, Declined):
                detail = f"{provider.label} did not answer. Try again."
                raise Problem(Code.UNAVAILABLE, detail) from failure
            if checkout.tries == 1:  # The terms of an earlier try may just have grown too old.
                # Its own words may name a key or an account, so only an operator sees them.
                detail = f"{provider.label} refuses this order. The shop can see why."
                raise Problem(Code.CHECKOUT_REFUSED, detail) from failure
        else:
            if await thread.run(partial(_save_link, checkout, link)):
                return await thread.run(partial(_document, checkout))
    raise Problem(Code.UNAVAILABLE, "The checkout is still being opened. Try again.")


def _intend(terms: Terms) -> tuple[Checkout, bool]:
    """Return the order's checkout, and whether this request is the one to call the provider."""
    with bounded_transaction():
        own = Order.objects.select_for_update(no_key=True).filter(
            pk=terms.order_id, buyer=terms.buyer
        )
        if (order := own.first()) is None:
            raise Problem(Code.NOT_FOUND)
        provider, now = _chosen(terms.provider, order), database_now()
        unended = order.checkout_set.unended()
        earlier = list(unended.select_for_update())
        _require_payable(order, now)  # A payment is recorded before its checkout ends.
        if len(earlier) == 1 and _fits(earlier[0], provider, terms, now):
            unended.filter(state=State.LAPSING).update(state=State.OPEN)
            return earlier[0], _take_the_call(earlier[0], provider, now)
        _require_room(order, provider, now)
        closing.start_closing(unended)
        if not unended.exists():
            checkout = _create(order, provider, terms, now)
            return checkout, _take_the_call(checkout, provider, now)
    raise _InTheWay(order)  # This comes after the commit, so that the closing goes on.


def _take_the_call(checkout: Checkout, provider: Provider, now: datetime) -> bool:
    has_link = checkout.linked_at and now < checkout.linked_at + provider.link_lasts
    if has_link or now < checkout.busy_until:
        return False
    checkout.busy_until, checkout.tries = now + CALL_TAKES, checkout.tries + 1
    checkout.save(update_fields=["busy_until", "tries"])
    return True


def _chosen(name: str, order: Order) -> Provider:
    able = {each.name: each for each in checkout_providers(order.currency)}
    if not able:
        raise Problem(Code.NOT_FOUND, f"No provider is set up for checkouts in {order.currency}.")
    if name not in able and (name or len(able) > 1):
        raise invalid("provider", f"Use one of {', '.join(able)}.")
    return able[name or next(iter(able))]


def _require_payable(order: Order, now: datetime) -> None:
    lifecycle.require(order, Status.PENDING)
    if order.payment_processing:
        raise actions.being_processed()
    if now >= order.pay_by:
        raise Problem(Code.INVALID_TRANSITION, "The time to pay is over.")
    if Payment.objects.filter(order_id=order.pk, state=Payment.State.WAITING).exists():
        raise Problem(Code.INVALID_TRANSITION, "A payment for this order has arrived.")
    actions.require_address(order)


def _fits(checkout: Checkout, provider: Provider, terms: Terms, now: datetime) -> bool:
    if checkout.provider != provider.name or checkout.state not in (State.OPEN, State.LAPSING):
        return False
    is_the_last = checkout.expires_at >= checkout.order.pay_by
    if now + (timedelta() if is_the_last else TIME_TO_PAY) >= checkout.expires_at:
        return False
    if not provider.is_bound_to_device:
        return True
    if checkout.device != terms.device:
        return not terms.insists_on_device
    return checkout.device == Checkout.Device.DESKTOP or checkout.address == terms.address


def _require_room(order: Order, provider: Provider, now: datetime) -> None:
    since = now - timedelta(minutes=COUNTED_MINUTES)
    recent = order.checkout_set.filter(provider=provider.name, created_at__gt=since)
    if recent.count() >= MAX_PER_PROVIDER:
        limit = f"{MAX_PER_PROVIDER} checkouts at one provider in {COUNTED_MINUTES} minutes"
        raise Problem(Code.CHECKOUT_REFUSED, f"An order may have {limit}.")


def _create(order: Order, provider: Provider, terms: Terms, now: datetime) -> Checkout:
    Order.objects.filter(pk=order.pk).update(checkouts=F("checkouts") + 1)
    shortest, longest = provider.lifetimes
    expires_at = min(max(order.pay_by, now + shortest), now + longest)
    return_url = terms.return_url.replace("{sale}", str(order.sale_id))
    return Checkout.objects.create(
        order=order,
        number=order.checkouts + 1,
        provider=provider.name,
        state=State.OPEN,
        device=terms.device,
        title=" · ".join(filter(None, [order.name, order.variant_name or order.sku]))[:120],
        return_url=return_url.replace("{order_id}", str(order.pk)),
        address=terms.address,
        expires_at=expires_at.replace(microsecond=0) + timedelta(seconds=1),
        created_at=now,
        busy_until=now,
    )


def _save_link(checkout: Checkout, link: Opened) -> bool:
    checkout.url = link.url
    still_open = Checkout.objects.filter(pk=checkout.pk, state=State.OPEN)
    times = {"linked_at": Now(), "ask_at": Now() + closing.FIRST_LOOK}
    return bool(still_open.update(**link._asdict(), **times, error=""))


def _save_failure(checkout: Checkout, failure: Exception) -> None:
    row = Checkout.objects.filter(pk=checkout.pk, state=State.OPEN)
    pause = Now() + PAUSE_AFTER_FAILURE
    row.update(error=closing.in_words(failure), asked_at=Now(), busy_until=pause)
    if isinstance(failure, Declined):
        closing.start_closing(row)


def _document(checkout: Checkout) -> CheckoutLink:
    link = CheckoutLink(
        checkout.provider, checkout.url, min(checkout.expires_at, checkout.order.pay_by)
    )
    if content := BY_NAME[checkout.provider].qr_content(checkout):
        link.qr_code = segno.make_qr(content).svg_data_uri(light="white", omitsize=True)
    return link
