"""A sale keeps the SECKILL_JWT_BUYER_CLAIM under which it began.

Under another claim, every buyer would have a new name, and so a fresh limit. A web process whose
setting differs therefore sells nothing in that sale, and says why.
"""

from django.conf import settings
from django.utils.translation import gettext as _

from inventory.database import run_sql

_NOTE_AND_COMPARE = """
    WITH running AS (
        SELECT id, name FROM inventory_sale LEFT JOIN inventory_buyerclaim ON sale_id = id
        WHERE finished_at IS NULL AND NOT draft
            AND starts_at <= now() AND now() < coalesce(closed_at, ends_at)),
    noted AS (
        INSERT INTO inventory_buyerclaim (sale_id, name)
        SELECT id, %(own)s FROM running WHERE name IS NULL ORDER BY id ON CONFLICT DO NOTHING)
    SELECT id, name FROM running WHERE name <> %(own)s"""


def sales_under_another_claim() -> dict[int, str]:
    """Note this process's claim for sales that have just begun. Explain each one that differs."""
    found = run_sql(_NOTE_AND_COMPARE, {"own": settings.SECKILL_JWT_BUYER_CLAIM})
    text = _(
        "Sale %(sale)d sells nothing, because it began with SECKILL_JWT_BUYER_CLAIM=%(claim)s. "
        "Set that again, or end the sale and copy it."
    )
    return {sale_id: text % {"sale": sale_id, "claim": name} for sale_id, name in found}
