"""News that may stand for money is never dropped. If it cannot be used, an operator gets it."""

import hashlib

from orders.models import RefusedCallback
from orders.payments.facts import Refused


def keep(refused: Refused) -> None:
    RefusedCallback.objects.get_or_create(
        digest=_digest(refused),
        defaults={
            "provider": refused.provider,
            "reason": ascii(refused.reason)[1:-1],
            "content": refused.content.decode(errors="backslashreplace").replace("\0", r"\x00"),
        },
    )


def withdraw(refused: Refused) -> None:
    """Forget a report that later news has made usable."""
    RefusedCallback.objects.filter(digest=_digest(refused)).delete()


def _digest(refused: Refused) -> str:
    return hashlib.sha256(refused.content).hexdigest()
