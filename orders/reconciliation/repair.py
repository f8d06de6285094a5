"""Reconciliation on request. Unlike the sweep's, it also looks at each buyer and purchase."""

from orders.audit.purchases import check_allowances, check_purchases
from orders.reconciliation.rebuild import rebuild
from orders.reconciliation.reconcile import reconcile


def repair(*, sale_id: int) -> str:
    done = reconcile(sale_id=sale_id)
    was_mended = done.startswith(("in order", "mended"))
    if was_mended and (check_allowances(sale_id) or check_purchases(sale_id)):
        return rebuild(sale_id=sale_id, take_over=True)
    return done
