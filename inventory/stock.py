"""A variant's counters change here: an operator adds or removes units, and orders take them.

Orders take units by a guarded update, which refuses to oversell whatever Redis has admitted.
"""

from collections.abc import Mapping

from django.db import IntegrityError, connection
from django.utils.translation import gettext as _

from inventory import ledger, used_keys
from inventory.common.errors import Code, Problem
from inventory.idempotency import fingerprint
from inventory.live import state
from inventory.locks import locked_sale, require_locked
from inventory.models import MAX_STOCK, Sale, StockMovement, Variant, sku_key
from inventory.saving import save_settings
from inventory.variants import find_variant

# This guarded update is the textbook's `sold < stock`, for many units of many variants at once.
_ADD_SOLD = """
    UPDATE inventory_variant SET sold = sold + units
    FROM unnest(%s::int[], %s::int[]) AS change(variant, units)
    WHERE sale_id = %s AND number = variant AND sold + units <= stock"""


def add_sold(sale: Sale, units: Mapping[int, int]) -> None:
    """Count units as sold, or as unsold again, by variant number. The caller saves the sale."""
    require_locked(sale.pk)
    with connection.cursor() as cursor:
        cursor.execute(_ADD_SOLD, [list(units), list(units.values()), sale.pk])
        if cursor.rowcount != len(units):
            raise IntegrityError(f"Sale {sale.pk} has fewer units left than {dict(units)}.")
    sale.sold += sum(units.values())


def adjust_stock(
    *, sale_id: int, delta: int, reason: str, sku: str = "", idempotency_key: str = ""
) -> Sale:
    # The SKU joins the fingerprint only if there is one, so that stored fingerprints still match.
    request = fingerprint(sale_id, delta, reason)
    if sku:
        request = fingerprint(request, sku_key(sku))
    with locked_sale(sale_id) as sale:
        if used_keys.is_repeat(idempotency_key, request):
            return sale
        if sale.archived_at:
            raise Problem(Code.ENDED, _("An archived sale cannot change."))
        if delta == 0 or sale.stock + delta > MAX_STOCK:
            detail = _("The change must not be 0, or take the stock past %d.") % MAX_STOCK
            raise Problem(Code.INVALID_REQUEST, detail)
        variant = find_variant(sale, sku)
        if delta < 0:
            _withdraw(sale, variant, -delta)
        variant.stock += delta
        variant.save(update_fields=["stock", "kept"])
        sale.stock += delta
        movement = StockMovement(
            kind=StockMovement.Kind.ADJUSTED,
            variant=variant.number,
            stock_delta=delta,
            units=max(delta, 0),
            reason=reason,
            idempotency_key=idempotency_key,
        )
        ledger.record(sale, [movement])
        used_keys.keep(idempotency_key, request)
        save_settings(sale)
    return sale


def _withdraw(sale: Sale, variant: Variant, units: int) -> None:
    """Take units from Redis first, where only those that no buyer has won can be taken."""
    kept = min(variant.kept, units)  # Redis has never heard of these.
    free, units = variant.free, units - kept
    if free >= units > 0 and not sale.draft:
        ledger.apply_to_redis(sale.pk)
        free = state.withdraw(sale.pk, variant.number, units)
    if free < units:
        raise Problem(Code.NOT_ENOUGH_STOCK, _("That is more than the units left unsold."))
    variant.kept -= kept
