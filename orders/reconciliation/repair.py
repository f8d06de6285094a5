"""Reconciliation on request. Unlike the sweep's, it also looks at each buyer and purchase."""

from orders.audit.purchases import check_allowances, check_purchases
from orders.reconciliation.reconcile import reconcile


def repair(*, sale_id: int) -> str:
    done = reconcile(sale_id=sale_id)
    if done in ("archived", "rebuilt") or not (
        check_allowances(sale_id) or check_purchases(sale_id)
    ):
        return done
    return reconcile(sale_id=sale_id, rebuild=True)
