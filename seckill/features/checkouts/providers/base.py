"""A provider is one class. It reads its notifications, and opens, asks and closes a checkout.

A provider touches no database. It turns the provider's own words into a `Callback` or a `Verdict`,
and the rest of Seckill decides what follows. What several providers share is here too.
"""

import base64
import contextlib
import re
import time
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256
from django.conf import settings as configured

from inventory.common.client import Client, Declined
from inventory.common.errors import Code, Problem
from inventory.common.ids import parse_id
from inventory.common.money import same_currency
from orders.models import Checkout
from orders.payments.facts import Callback, News, read_facts
from orders.payments.senders import Headers, Sender
from orders.payments.unknown_ids import is_recent

TOLERANCE_S = 300
State = Checkout.State


class Opened(NamedTuple):
    url: str
    remote_id: str  # The provider knows the checkout by this.


class Verdict(NamedTuple):
    """A verdict is what a provider says of a checkout, with any news of a payment."""

    state: Checkout.State | None  # It is None if the provider says nothing final.
    reports: Sequence[News] = ()
    error: str = ""


class Provider(Sender):
    label: Any
    checkout_settings: tuple[str, ...]  # The first turns checkouts on, and then all are needed.
    currency = ""  # A provider that names a currency takes no other.
    lifetimes: tuple[timedelta, timedelta]  # A checkout lasts at least the one, at most the other.
    link_lasts = timedelta(days=30)  # An older link is asked for again.
    # This is set if a phone needs a checkout of its own, which works only from the same address.
    is_bound_to_device = False
    works_inside_wechat = True  # WeChat's own browser on a phone blocks some providers' pages.
    calls_per_s: float = 50  # Beat makes no more calls than this,
    parallel = 100  # and has no more than this under way.

    # Notifications

    async def read(self, client: Client, headers: Headers, body: bytes) -> Sequence[News]:
        """Return what is of use to Seckill, or raise Problem or ValueError if it is unreadable."""
        raise NotImplementedError

    def callbacks(self, kind: str, names: Sequence[object], **facts: object) -> list[Callback]:
        """Read one callback, or none if `names` has no number and so means some other order."""
        order_id = order_named(*names)
        return [self.callback(kind, order_id=str(order_id), **facts)] if order_id else []

    def callback(self, kind: str, **facts: object) -> Callback:
        remote_id = str(facts.get("remote_id") or "")
        return read_facts(kind, facts)._replace(provider=self.name, remote_id=remote_id)

    # Checkouts. Each call may raise NoAnswer, and is safe to repeat.

    @property
    def has_checkout(self) -> bool:
        return all(getattr(configured, name) for name in self.checkout_settings)

    def takes(self, currency: str) -> bool:
        return same_currency(self.currency or currency, currency)

    async def open(self, client: Client, checkout: Checkout) -> Opened:
        """Open the checkout, or raise Declined."""
        raise NotImplementedError

    async def ask(self, client: Client, checkout: Checkout) -> Verdict:
        """Say whether the checkout is paid or closed, and change nothing."""
        raise NotImplementedError

    async def close(self, client: Client, checkout: Checkout) -> Verdict:
        """Make sure that the checkout can no longer be paid, or else say why that cannot be."""
        raise NotImplementedError

    def qr_content(self, checkout: Checkout) -> str:
        """Return what the buyer must scan, if this checkout is paid that way."""
        return ""

    def notify_url(self) -> str:
        return f"{configured.SECKILL_PUBLIC_URL}/api/v1/payments/{self.name}"


def order_named(*names: object) -> int | None:
    """Finds the order's ID in a provider's fields, where a shop may add to it, as in `<ID>_2`.

    The first number that looks like a recent ID counts, or else the largest.
    """
    runs = re.findall(r"\d+", " ".join(map(str, filter(None, names))))
    numbers = list(filter(None, map(parse_id, runs)))
    return next(filter(is_recent, numbers), max(numbers, default=None))


def minor_units(amount: Decimal, decimals: int) -> int:
    units = amount.scaleb(decimals)
    if units != int(units):
        raise Declined(f"It cannot charge {amount.normalize():f}, which has too many decimals.")
    return int(units)


def forged() -> Problem:
    return Problem(Code.UNAUTHENTICATED, "The signature is not valid, or is too old.")


def is_fresh(timestamp: str) -> bool:
    seconds = parse_id(timestamp)
    return seconds is not None and abs(time.time() - seconds) <= TOLERANCE_S


def sign(key: Any, message: bytes) -> str:
    """Make a SHA256withRSA signature, which Alipay and WeChat Pay both use."""
    return base64.b64encode(key.sign(message, PKCS1v15(), SHA256())).decode()


def is_signed_by(keys: Iterable[Any], signature: str, message: bytes) -> bool:
    for key in keys:
        with contextlib.suppress(InvalidSignature, ValueError):
            key.verify(base64.b64decode(signature), message, PKCS1v15(), SHA256())
            return True
    return False


def other_merchant(field: str, value: object) -> Problem:
    return Problem(Code.FORBIDDEN, f"The {field} {value!a} is not in Seckill's settings.")
