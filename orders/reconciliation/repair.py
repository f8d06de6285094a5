"""An operator asks for this repair. Unlike the sweep, it looks at each buyer and purchase."""

from orders.audit.purchases import check_allowances, check_purchases
from orders.reconciliation.outcome import Repair, Result
from orders.reconciliation.rebuild import rebuild
from orders.reconciliation.reconcile import reconcile


def repair(*, sale_id: int) -> Repair:
    done = reconcile(sale_id=sale_id)
    was_mended = done.result in (Result.IN_ORDER, Result.MENDED)
    if was_mended and (check_allowances(sale_id) or check_purchases(sale_id)):
        return rebuild(sale_id=sale_id, take_over=True)
    return done
