"""A sale keeps the SECKILL_JWT_BUYER_CLAIM under which it began.

Under another claim, every buyer would have a new name, and so a fresh limit. A web process whose
setting differs therefore sells nothing in that sale, and says why.
"""

from django.conf import settings
from django.utils.translation import gettext as _

from inventory.database import run_sql

_RUNNING = """
    inventory_sale LEFT JOIN inventory_buyerclaim ON sale_id = id
    WHERE finished_at IS NULL AND NOT draft
        AND starts_at <= now() AND now() < coalesce(closed_at, ends_at)"""
_NOTE = f"""
    INSERT INTO inventory_buyerclaim (sale_id, name)
    SELECT id, %s FROM {_RUNNING} AND name IS NULL ORDER BY id ON CONFLICT DO NOTHING"""
_COMPARE = f"SELECT id, name FROM {_RUNNING} AND name <> %s"


def note_and_compare_claims() -> dict[int, str]:
    """Only the gate notes a sale's claim, since another process may have another setting."""
    run_sql(_NOTE, [settings.SECKILL_JWT_BUYER_CLAIM])
    return sales_under_another_claim()


def sales_under_another_claim() -> dict[int, str]:
    text = _(
        "Sale %(sale)d sells nothing, because it began with SECKILL_JWT_BUYER_CLAIM=%(claim)s. "
        "Set that again, or end the sale and copy it."
    )
    found = run_sql(_COMPARE, [settings.SECKILL_JWT_BUYER_CLAIM])
    return {sale_id: text % {"sale": sale_id, "claim": name} for sale_id, name in found}
