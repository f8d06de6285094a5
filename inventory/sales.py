"""Everything that creates, changes or deletes a sale."""

import contextlib
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import ProtectedError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.common.idempotency import fingerprint
from inventory.database import next_id
from inventory.ledger import earlier_movement
from inventory.live import state
from inventory.live.load import Load
from inventory.locks import SaleBusy, bounded_transaction, locked_sale
from inventory.models import Sale, StockMovement
from inventory.validation import revised


@bounded_transaction()
def create_sale(*, values: Mapping[str, Any], idempotency_key: str = "") -> Sale:
    sale = revised(None, values)
    request = fingerprint(sale.goods_id, {**values, "goods": None})
    if earlier := earlier_movement(idempotency_key, request):
        return earlier.sale
    sale.pk = _unused_id()
    sale.save(force_insert=True)
    transaction.on_commit(lambda: _load_new(sale.pk))
    opening = StockMovement(
        kind=StockMovement.Kind.OPENING,
        stock_delta=sale.stock,
        units=sale.stock,
        idempotency_key=idempotency_key,
        request=request,
    )
    ledger.record(sale, [opening])
    return sale


def update_sale(*, sale_id: int, values: Mapping[str, Any]) -> Sale:
    with locked_sale(sale_id) as before:
        sale = revised(before, values)
        if timezone.now() >= before.first_opens_at:
            # Moving the start must not unfix the price, or reopen a draw whose seed is public.
            sale.opened_at = before.first_opens_at
        save_settings(sale)
    return sale


def set_paused(*, sale_id: int, paused: bool) -> Sale:
    with locked_sale(sale_id) as sale:
        if timezone.now() >= sale.closes_at:
            raise Problem(Code.INVALID_TRANSITION, _("The sale has ended."))
        sale.paused = paused
        save_settings(sale)
    return sale


def end_sale(*, sale_id: int) -> Sale:
    with locked_sale(sale_id) as sale:
        now = timezone.now()
        if now < sale.closes_at:
            sale.closed_at = now
            save_settings(sale)
    return sale


def delete_sale(*, sale_id: int) -> None:
    refusal = Problem(
        Code.INVALID_TRANSITION, _("A sale with purchases cannot be deleted. End it instead.")
    )
    with locked_sale(sale_id) as sale:
        try:
            sale.delete()
        except ProtectedError as error:
            raise refusal from error
        # Last before the commit, and in one step with its check for claims.
        if not state.drop(sale_id):
            raise refusal


def save_settings(sale: Sale) -> None:
    """Save a locked sale as a new revision, and copy that to Redis after the commit."""
    if sale.archived_at:
        return
    sale.revision += 1
    if timezone.now() < sale.closes_at:
        sale.finished_at = None
    sale.save()

    def push() -> None:
        with state.or_left_to_the_sweep(sale.pk):
            state.push_settings(sale)

    transaction.on_commit(push)


def _unused_id() -> int:
    """A Redis that outlived its database may hold another sale, and its claims, under an ID."""
    while True:
        sale_id = next_id(Sale)
        with state.or_left_to_the_sweep(sale_id):
            if state.holds(sale_id) or not state.drop(sale_id):
                continue
        return sale_id


def _load_new(sale_id: int) -> None:
    with (
        contextlib.suppress(SaleBusy),  # Then the sweep loads it.
        state.or_left_to_the_sweep(sale_id),
        locked_sale(sale_id) as sale,
    ):
        if not state.holds(sale_id):
            Load(sale).finish(wait_ms=0)
