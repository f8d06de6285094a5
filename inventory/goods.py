"""Goods are the things that sales offer.

Redis keeps a copy of their public fields for each sale, so saving goods updates those sales too.
"""

from collections.abc import Mapping
from typing import Any

from django.db.models import ProtectedError
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.locks import bounded_transaction, locked_sale
from inventory.models import Goods
from inventory.saving import save_settings

FIELDS = ("name", "description", "picture_url")


@bounded_transaction()
def save_goods(*, goods: Goods, values: Mapping[str, Any]) -> Goods:
    for name, value in values.items():
        setattr(goods, name, value)
    goods.full_clean()
    goods.save()
    for sale_id in goods.sales.filter(archived_at=None).order_by("pk").values_list("pk", flat=True):
        with locked_sale(sale_id) as sale:
            save_settings(sale)
    return goods


def delete_goods(*, goods: Goods) -> None:
    try:
        goods.delete()
    except ProtectedError as error:
        detail = _("Goods that are in a sale cannot be deleted.")
        raise Problem(Code.INVALID_TRANSITION, detail) from error
