from django.core.management import CommandError

from inventory.models import Sale


def chosen_sales(sale_id: int | None) -> list[int]:
    """The named sale, or else every sale that is not archived."""
    if sale_id is None:
        return list(
            Sale.objects.filter(archived_at=None).order_by("pk").values_list("pk", flat=True)
        )
    if not Sale.objects.filter(pk=sale_id).exists():
        raise CommandError(f"There is no sale {sale_id}.", returncode=2)
    return [sale_id]
