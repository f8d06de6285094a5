"""These checks look at one sale, or at all of a campaign's: times, stock, prices and ways to pay.

Each check makes one finding for all the sales that fail it.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from django.conf import settings
from django.utils.translation import gettext as _

from inventory.common.features import collect
from inventory.database import database_now
from inventory.live import state
from inventory.models import Campaign, DrawState, Sale
from inventory.redis.health import has_room
from orders.payments.senders import checkout_providers
from orders.reconciliation.rebuild import BYTES_PER_ORDER
from seckill.operating.oversights import oversights, some_of
from seckill.preflight.findings import Finding, Page, blocker, warning

LEAST_WINDOW_S = 60
# A unit that comes back is ordered again, and Redis remembers both orders.
BYTES_PER_UNIT = 2 * BYTES_PER_ORDER


def check_campaign(campaign: Campaign) -> Iterator[Finding]:
    sales = list(campaign.sales.select_related("goods").prefetch_related("variants").order_by("pk"))
    if not sales:
        cure = _("Choose this campaign in each draft that belongs to it.")
        yield blocker("campaign_empty", _("The campaign has no sales."), cure, Page.SALES)
    yield from check(sales)
    if limit := campaign.per_buyer_limit:
        cause = _("The sale's limit per buyer is above the campaign's, which is %d.") % limit
        cure = _("Lower the sale's limit, or raise the campaign's.")
        above = [sale for sale in sales if sale.per_buyer_limit > limit]
        yield from _about(above, warning("campaign_limit", cause, cure, Page.FORM))


def check(sales: list[Sale]) -> Iterator[Finding]:
    """A sale that has ended blocks nothing while another of its campaign has not."""
    now = database_now()
    unended = [sale for sale in sales if now < sale.closes_at]
    cause, cure = _("The sale has ended."), _("Move its end, or copy it.")
    ended = Finding("sale_times", not unended, cause, cure, Page.CONSOLE)
    yield from _about((sale for sale in sales if now >= sale.closes_at), ended)
    if not unended:
        return
    for check_all in (_check_states, _check_times, _check_stock, _check_way_to_pay):
        yield from check_all(unended)
    for each in oversights((sale, sale.variants.all()) for sale in unended):
        yield from _about(each.sales, warning(each.check, each.cause, each.cure, Page.FORM))


def _about(sales: Iterable[Sale], finding: Finding) -> Iterator[Finding]:
    if ids := sorted(sale.pk for sale in sales):
        yield finding._replace(sales=tuple(ids))


def _check_states(sales: list[Sale]) -> Iterator[Finding]:
    yield from _about(
        (sale for sale in sales if sale.draft),
        blocker("sale_draft", _("Buyers cannot see a draft."), _("Publish it."), Page.CONSOLE),
    )
    cure = _("Start beat, or run seckill reconcile.")
    yield from _about(
        (sale for sale in sales if not (sale.draft or state.is_loaded(sale.pk))),
        blocker("sale_loaded", _("Redis does not have the sale."), cure),
    )
    cure = _("Resume it before it is to open.")
    yield from _about(
        (sale for sale in sales if sale.paused),
        warning("sale_paused", _("The sale is paused."), cure, Page.CONSOLE),
    )


def _check_times(sales: list[Sale]) -> Iterator[Finding]:
    cause, cure = _("A winner has less than a minute to pay."), _("Give more seconds to pay.")
    yield from _about(filter(_is_hurried, sales), warning("sale_times", cause, cure, Page.FORM))
    cause = _("The raffle ends before its winners must pay, so no unpaid unit can pass on.")
    cure = _("Move its end, or shorten the time to pay for a win.")
    yield from _about(filter(_ends_too_soon, sales), warning("sale_times", cause, cure, Page.FORM))


def _is_hurried(sale: Sale) -> bool:
    return min(sale.payment_window_seconds, sale.offer_window_seconds) < LEAST_WINDOW_S


def _ends_too_soon(sale: Sale) -> bool:
    if not sale.draw_at or sale.draw_state == DrawState.DRAWN:
        return False
    return sale.draw_at + timedelta(seconds=sale.offer_window_seconds) >= sale.closes_at


def _check_stock(sales: list[Sale]) -> Iterator[Finding]:
    empty = [(sale, each) for sale in sales for each in sale.variants.all() if not each.stock]
    cause = _("There is no stock of: %s") % some_of(str(each) or sale.name for sale, each in empty)
    lacking = {sale for sale, _variant in empty}
    is_blocker = not all(sale.stock for sale in lacking)
    yield from _about(
        lacking, Finding("sale_stock", is_blocker, cause, _("Adjust the stock."), Page.CONSOLE)
    )
    size = sum(sale.unsold for sale in sales) * BYTES_PER_UNIT
    if not has_room(state.primary_of(sales[0].pk), size):  # A campaign is on one primary.
        cause = _("Redis lacks room for %d MB of orders, with a fifth to spare.")
        yield blocker("redis_memory", cause % (size // 10**6 + 1), _("Raise maxmemory."))


def _check_way_to_pay(sales: list[Sale]) -> Iterator[Finding]:
    if settings.SECKILL_CHECKOUT_URL:
        return
    priced = [sale for sale in sales if any(each.price for each in sale.variants.all())]
    unpayable = [sale for sale in priced if not checkout_providers(sale.currency)]
    cause = _("The sale page has no way to pay in %s.") % some_of(s.currency for s in unpayable)
    cure = _(
        "Set up a provider's checkout or SECKILL_CHECKOUT_URL, "
        "unless your own page takes the money."
    )
    # A shop that has set up checkouts means them to be used.
    has_others = any(each.has_checkout for each in collect("providers", "PROVIDERS"))
    yield from _about(unpayable, Finding("sale_payment", has_others, cause, cure))
