"""An operator adds units to a variant, or removes them, while buyers are buying."""

from django.utils.translation import gettext as _

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.idempotency import fingerprint
from inventory.live import state
from inventory.locks import locked_sale
from inventory.models import MAX_STOCK, Sale, StockMovement, Variant, sku_key
from inventory.saving import save_settings
from seckill.operating import used_keys
from seckill.operating.variants import find_variant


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
            withdraw(sale, variant, -delta)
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


def withdraw(sale: Sale, variant: Variant, units: int) -> None:
    """Take units from Redis first, where only those that no buyer has won can be taken."""
    kept = min(variant.kept, units)  # Redis has never heard of these.
    free, units = variant.free, units - kept
    if free >= units > 0 and not sale.draft:
        ledger.apply_to_redis(sale.pk)
        free = state.withdraw(sale.pk, variant.number, units)
    if free < units:
        raise Problem(Code.NOT_ENOUGH_STOCK, _("That is more than the units left unsold."))
    variant.kept -= kept
