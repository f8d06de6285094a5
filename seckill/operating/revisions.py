"""Writes sales that are new, or whose rows the caller has locked, once they have been validated."""

import contextlib
from collections import Counter
from functools import partial

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from inventory import ledger
from inventory.database import PAGE_ROWS, next_id
from inventory.journal import links
from inventory.journal.chains import knowing, one_of_each_chain
from inventory.live import state
from inventory.locks import SaleBusy
from inventory.models import Sale, StockMovement, Variant
from inventory.saving import next_revision, tell_redis, write_rows
from orders.reconciliation.rebuild import rebuild
from seckill.operating.validation import Revision

LOADED_AT_ONCE = 200  # One call loads this many new sales into Redis, and the sweep the rest.


def save_revisions(revisions: list[Revision], *, idempotency_key: str = "") -> None:
    """Create or change sales, with their variants and ledgers, in a few statements for all."""
    movements, published = [], []
    for revision in revisions:
        before, sale, variants = revision
        if not sale.draft and (before is None or before.draft):
            sale.awaits_load = True
            published.append(sale)
        if before:
            next_revision(sale)
        else:
            sale.pk = _unused_id()
        movements += ledger.append(sale, _movements(revision))
        if len(revision.old_variants) > len(variants):
            Variant.objects.filter(sale=sale.pk, number__gte=len(variants)).delete()
        for variant in variants:
            variant.pk, variant.sale_id = None, sale.pk
    if idempotency_key:
        movements[0].idempotency_key = idempotency_key
    _write(revisions, movements)
    links.start_chains([revision.sale.pk for revision in revisions if revision.before is None])
    tell_redis([sale for before, sale, _variants in revisions if before and not before.draft])
    soonest = sorted(published, key=lambda sale: sale.starts_at)[:LOADED_AT_ONCE]
    for sale in one_of_each_chain(soonest):
        transaction.on_commit(partial(_load_published, sale.pk))


def _movements(revision: Revision) -> list[StockMovement]:
    """Make a movement for each variant that is new or, in a draft, has a changed stock."""
    old = {variant.number: variant.stock for variant in revision.old_variants}
    deltas = Counter({variant.number: variant.stock for variant in revision.variants})
    deltas.subtract(old)
    return [
        StockMovement(
            kind=StockMovement.Kind.ADJUSTED if number in old else StockMovement.Kind.OPENING,
            variant=number,
            stock_delta=delta,
            units=max(delta, 0),
        )
        for number, delta in deltas.items()
        if delta or number not in old
    ]


def _write(revisions: list[Revision], movements: list[StockMovement]) -> None:
    try:
        write_rows([revision.sale for revision in revisions])
    except IntegrityError as error:
        if "sale_external_id" not in str(error):
            raise
        raise ValidationError({"external_id": _("Another sale has this external ID.")}) from error
    Variant.objects.bulk_create(
        [variant for revision in revisions for variant in revision.variants],
        PAGE_ROWS,
        update_conflicts=True,
        unique_fields=["sale", "number"],
        update_fields=["position", "sku", "name", "price", "stock"],
    )
    StockMovement.objects.bulk_create(movements, PAGE_ROWS)


def _unused_id() -> int:
    """Find a sale ID that is free in Redis too, which may have outlived an earlier database."""
    while True:
        sale_id = next_id(Sale)
        with knowing({sale_id: sale_id}), state.or_left_to_the_sweep(sale_id):
            if state.exists(sale_id):
                continue
            state.drop(sale_id)
        return sale_id


def _load_published(sale_id: int) -> None:
    with (
        contextlib.suppress(SaleBusy, Sale.DoesNotExist),  # The sweep loads a sale that is busy.
        state.or_left_to_the_sweep(sale_id),
    ):
        rebuild(sale_id=sale_id)
