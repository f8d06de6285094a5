"""A refused callback is text of any shape, which may hold a payer's name and address.

It may also stand for money, so it is not deleted. It is cut down to its IDs and amounts.
"""

import json
import re
from collections.abc import Collection, Iterable

from inventory.database import pages
from inventory.journal.backlog import as_in_a_link
from inventory.models import ERASED
from orders.models import Order, Payment, RefusedCallback

_FACTS = re.compile(
    r"""\b(type|kind|id|order_id|payment_id|refund_id|client_reference_id|payment_intent|currency
        |out_trade_no|trade_no|transaction_id|refund_fee|amount_total|(?:total_|extra_)?amount)
        ["']?\s*[:=]\s*["']?([\w.:-]+)(?=["',&)}\n]|$)""",
    re.VERBOSE | re.ASCII,
)
_PAYMENT_NAMES = ("id", "payment_id", "payment_intent", "trade_no", "transaction_id")
_ORDER_ID = re.compile(r"(?<!\d)\d{15,19}(?!\d)", re.ASCII)


def callbacks_of(order_ids: Collection[int], buyer: str = "") -> list[RefusedCallback]:
    """Find those that name one of these orders or its payment, or else the buyer and no order."""
    payments = Payment.objects.filter(order_id__any=list(order_ids))
    payment_ids, found = set(payments.values_list("payment_id", flat=True)), []
    for page in pages(RefusedCallback.objects.values_list("pk", "content"), "pk"):
        for pk, content in page:
            named = set(map(int, _ORDER_ID.findall(content)))
            facts = _FACTS.findall(content)
            is_of_an_order = named.intersection(order_ids) or any(
                name in _PAYMENT_NAMES and value in payment_ids for name, value in facts
            )
            # A buyer who is called "100" has nothing to do with an amount of "100".
            is_a_fact = any(value == buyer for name, value in facts if name != "id")
            is_named = buyer and not is_a_fact and any(each in content for each in _quoted(buyer))
            if is_of_an_order or (is_named and not Order.objects.filter(pk__in=named).exists()):
                found.append(pk)
    return list(RefusedCallback.objects.filter(pk__any=found).order_by("pk"))


def cut_down(callbacks: Iterable[RefusedCallback], names: Collection[str] = ()) -> None:
    for callback in callbacks:
        facts = _FACTS.findall(callback.content)
        lines = [f"{name}: {value}" for name, value in facts if name != "id" or value not in names]
        RefusedCallback.objects.filter(pk=callback.pk).update(
            content="\n".join([ERASED, *lines]),
            reason=re.sub(r"""(?<!\w)(["']).*\1""", "…", callback.reason),  # It may quote a value.
        )


def _quoted(buyer: str) -> set[str]:
    return {
        json.dumps(buyer),
        json.dumps(buyer, ensure_ascii=False),
        as_in_a_link(buyer),
        repr(buyer),
    }
