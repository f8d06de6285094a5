"""Handing units back takes them out of the stock, so nothing can sell or revive them afterwards.

The answer is a total from the ledger. A shop that has lost it, or asks twice, counts nothing twice.
"""

from django.db.models import Sum
from django.utils.translation import gettext_lazy as _
from redis import RedisError

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.journal import links
from inventory.live import SaleMissing
from inventory.locks import locked_sale
from inventory.models import Sale, StockMovement, Variant
from inventory.saving import save_settings
from seckill.features.hand_back.settled import settled_sales
from seckill.operating.adjustments import withdraw

HANDED_BACK = _("Unsold units handed back to the shop: %(units)s.")
_KIND = StockMovement.Kind.HANDED_BACK


def hand_back(*, sale_id: int) -> int:
    """Takes all the unsold units of a settled sale, and returns how many those were."""
    with locked_sale(sale_id) as sale:
        links.read_heads([sale_id], lock=True)  # No purchase can reach the journal from here on.
        if not settled_sales().filter(pk=sale_id).exists():
            detail = _("The sale has not ended, or an order or a payment of it is still open.")
            raise Problem(Code.INVALID_TRANSITION, str(detail))
        if not (units := sale.unsold):
            return 0
        movements = [_take(sale, variant) for variant in sale.variants.all() if variant.unsold]
        sale.stock = sale.sold
        sale.save(update_fields=["stock"])
        ledger.record(sale, movements)
        save_settings(sale)
    return units


def handed_back(sale: Sale) -> list[dict[str, object]]:
    movements = sale.movements.filter(kind=_KIND).values_list("variant")
    totals = dict(movements.annotate(Sum("stock_delta")))
    return [
        {"sku": variant.sku, "handed_back": -totals.get(variant.number, 0)}
        for variant in sale.variants.all()
    ]


def _take(sale: Sale, variant: Variant) -> StockMovement:
    units = variant.unsold
    if not sale.archived_at:
        try:
            withdraw(sale, variant, units)
        except (RedisError, SaleMissing):
            links.cut(sale.pk)  # No Redis that still has these units can sell them.
    variant.stock, variant.kept = variant.sold, 0
    variant.save(update_fields=["stock", "kept"])
    return StockMovement(kind=_KIND, variant=variant.number, stock_delta=-units)
