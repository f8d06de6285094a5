"""An operator adds or removes units."""

from django.utils.translation import gettext as _

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.common.idempotency import fingerprint
from inventory.ledger import earlier_movement
from inventory.live import state
from inventory.locks import locked_sale
from inventory.models import MAX_STOCK, Sale, StockMovement
from inventory.sales import save_settings


def adjust_stock(*, sale_id: int, delta: int, reason: str, idempotency_key: str = "") -> Sale:
    request = fingerprint(sale_id, delta, reason)
    with locked_sale(sale_id) as sale:
        if earlier_movement(idempotency_key, request):
            return sale
        if sale.archived_at:
            raise Problem(Code.ENDED, _("An archived sale cannot change."))
        if delta == 0 or sale.stock + delta > MAX_STOCK:
            detail = _("The change must not be 0, or take the stock past %d.") % MAX_STOCK
            raise Problem(Code.INVALID_REQUEST, detail)
        if delta < 0:
            _withdraw(sale, -delta)
        sale.stock += delta
        movement = StockMovement(
            kind=StockMovement.Kind.ADJUSTED,
            stock_delta=delta,
            units=max(delta, 0),
            reason=reason,
            idempotency_key=idempotency_key,
            request=request,
        )
        ledger.record(sale, [movement])
        save_settings(sale)
    return sale


def _withdraw(sale: Sale, units: int) -> None:
    """Take units from Redis first, where only those that no buyer has won can be taken.

    If the commit then fails, reconciliation puts them back. The row lock keeps it out till then.
    """
    ledger.apply_to_redis(sale.pk)
    free = sale.unsold
    if free >= units:
        free = state.withdraw(sale.pk, units)
    if free < units:
        raise Problem(Code.NOT_ENOUGH_STOCK, _("That is more than the units left unsold."))
