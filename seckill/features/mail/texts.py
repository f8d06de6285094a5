"""This module words a mail as it is about to be sent, so that it says what is true by then."""

from datetime import datetime
from email.utils import formataddr, parseaddr

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from inventory.common.money import with_currency
from orders.models import Entry, Mail, Order, Source, Status

Text = tuple[str, list[str]]  # A text is a subject and paragraphs. All may have blanks.


def compose(kind: int, entry: Entry, order: Order | None, now: datetime) -> EmailMessage | None:
    """Return None if there is no longer anything to say."""
    with translation.override(entry.language or settings.LANGUAGE_CODE):
        if kind == Mail.Kind.RESULT:
            text = _result(entry, now)
        else:
            text = _about_the_order(kind, order, now) if order else None
    if text is None:
        return None
    (subject, paragraphs), blanks = text, _blanks(entry, order)
    shop = _one_line(settings.SECKILL_BRAND_NAME)
    link = settings.SECKILL_PUBLIC_URL + reverse("sale", args=[entry.sale_id])
    name, sender = parseaddr(settings.SECKILL_MAIL_FROM)
    domain = sender.rpartition("@")[2]
    return EmailMessage(
        _one_line(subject % blanks),
        "\n\n".join([*(each % blanks for each in paragraphs), link, shop]) + "\n",
        sender,
        [entry.email],
        headers={
            "From": formataddr((name or shop, sender)),
            # A mail that is repeated after a crash has the same ID, so a mailbox can drop it.
            "Message-ID": f"<{kind}.{entry.public_id}@{domain}>",
            "Auto-Submitted": "auto-generated",
        },
    )


def _about_the_order(kind: int, order: Order, now: datetime) -> Text | None:
    pay = _("Pay %(amount)s by %(deadline)s, or the order expires.")
    sign_in = _("Open this page, and sign in with the account with which you entered:")
    is_in_time = order.status == Status.PENDING and now < order.pay_by
    if kind == Mail.Kind.REMINDER:
        unpaid = _("Your order for %(quantity)d × %(goods)s is not paid yet.")
        return (_("Remember to pay: %(sale)s"), [unpaid, pay, sign_in]) if is_in_time else None
    if order.source == Source.RAFFLE:
        subject, news = _("You won: %(sale)s"), _("You won %(quantity)d × %(goods)s in the raffle.")
    else:
        subject = _("It is your turn: %(sale)s")
        news = _("Your turn on the waiting list has come, for %(quantity)d × %(goods)s.")
    if is_in_time:
        return subject, [news, pay, sign_in]
    if order.status == Status.PAID:
        return subject, [news, _("Your order is confirmed, and there is nothing to pay."), sign_in]
    if order.status in (Status.PENDING, Status.EXPIRED):
        late = _("The time to pay ended at %(deadline)s, before this mail could be sent.")
        return _("The time to pay has passed: %(sale)s"), [news, late]
    return None


def _result(entry: Entry, now: datetime) -> Text | None:
    if entry.state in (Entry.State.WON, Entry.State.WITHDRAWN):
        return None
    if entry.state == Entry.State.ENTERED:
        news = _("The raffle for %(goods)s ended without a draw.")
    elif entry.state == Entry.State.LOST:
        news = _(
            "Your entry for %(goods)s was passed over, because you had reached a limit per buyer "
            "or could no longer take part."
        )
    elif now >= entry.sale.closes_at:
        news = _("You did not win %(goods)s, and the raffle has ended.")
    else:
        news = _(
            "You have not won %(goods)s, but you are still on the list. If a unit comes free for "
            "you before the raffle ends, we will write again."
        )
    return _("The raffle's result: %(sale)s"), [news]


def _blanks(entry: Entry, order: Order | None) -> dict[str, object]:
    sale, variant = _one_line(entry.sale.name), entry.sale.variants.get(number=entry.variant)
    choice = _one_line(variant.name or variant.sku)
    goods = f"{sale} ({choice})" if choice else sale
    blanks: dict[str, object] = {"sale": sale, "goods": goods}
    if order:
        local = timezone.localtime(order.pay_by).isoformat(" ", "minutes")
        blanks["deadline"] = f"{local[:16]} (UTC{local[16:]})"
        blanks["amount"] = with_currency(order.amount, order.currency)
        blanks["quantity"] = order.quantity
    return blanks


def _one_line(text: str) -> str:
    return " ".join(text.split())
