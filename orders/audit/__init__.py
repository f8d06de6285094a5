"""The audit checks that no unit of a sale is oversold or stranded, and that both stores agree.

It may run while the sale is selling. Only `repair` changes anything.
"""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from inventory.common.features import collect
from inventory.live import SaleMissing
from inventory.live.records import accepted_purchases
from inventory.locks import SaleBusy
from inventory.models import Sale
from orders.audit.rows import check_rows
from orders.audit.stores import check_buyers, check_counter
from orders.reconciliation.rebuild import Repair, Result, rebuild
from orders.reconciliation.reconcile import reconcile
from orders.reconciliation.unknown_sales import is_unknown


@dataclass(frozen=True)
class Audit:
    sale: int
    stock: int
    sold: int
    paid: int
    orders: int
    left: int | None  # These two are None if Redis does not hold the sale.
    queued: int | None
    broken: list[str]


def audit_sale(sale_id: int, *, counters_only: bool = False) -> Audit:
    if is_unknown(sale_id):
        accepted = sum(1 for _ in accepted_purchases(sale_id))
        finding = f"unknown_sale: only Redis has this sale, with {accepted} accepted purchases"
        return Audit(sale_id, 0, 0, 0, 0, None, None, [finding])
    checks = [] if counters_only else [check_rows, *collect("audit", "CHECKS")]
    broken = [finding for check in checks for finding in check(sale_id)]
    found = None
    try:
        sale, found, findings = check_counter(sale_id)
        broken += findings
        if found and not counters_only:
            broken += check_buyers(sale_id)
    except SaleMissing:
        sale = Sale.objects.get(pk=sale_id)
        if sale.is_in_redis and not sale.finished_at:
            # A finished sale is loaded again when someone asks for it.
            broken.append(_("not_loaded: Redis does not hold this sale"))
    except SaleBusy:
        sale = Sale.objects.get(pk=sale_id)
        broken.append(_("busy: another process holds the sale's row, so Redis was not checked"))
    left, queued = (found.counters.left, found.queued.total()) if found else (None, None)
    return Audit(sale_id, sale.stock, sale.sold, sale.paid, sale.settled, left, queued, broken)


def repair(*, sale_id: int) -> Repair:
    """An operator asks for this. Unlike the sweep, it looks at each buyer and purchase."""
    done = reconcile(sale_id=sale_id)
    was_mended = done.result in (Result.IN_ORDER, Result.MENDED)
    if was_mended and check_buyers(sale_id):
        return rebuild(sale_id=sale_id, take_over=True)
    return done
