"""The hidden purchase URL. Its ticket is signed, short-lived, and good for one buyer in one sale.

Nothing is stored for a ticket. A web process checks its signature, and reserve.lua acts on the
result after it has looked for a replay. So a winner who retries needs no fresh URL.
"""

import functools
import hmac
import re
import time

from inventory.common.errors import Code
from inventory.live.reserve import GOOD_TICKET
from seckill.auth.tokens import derived_keys

TICKET_SECONDS = 60
_PARAMETER = re.compile(rb"[?&]ticket=([^&]*)")
_TICKET = re.compile(rb"(?P<expires>[0-9]{1,12})\.(?P<mac>[0-9a-f]{32})")
_QUESTION_MARK = ord("?")  # A number is found far more quickly than bytes are.
_MISSING, _INVALID = Code.TICKET_REQUIRED.value, Code.TICKET_INVALID.value
_keys = functools.cache(lambda: derived_keys("tickets"))


def purchase_url(sale_id: int, buyer: str) -> str:
    expires = str(int(time.time()) + TICKET_SECONDS)
    signature = _sign(_keys()[0], sale_id, buyer, expires)
    return f"/api/v1/sales/{sale_id}/purchases?ticket={expires}.{signature}"


def read_ticket(target: bytes, sale_id: int, buyer: str) -> str:
    """Returns GOOD_TICKET, or the code of the refusal that a sale with an entry rule would give."""
    parameter = _PARAMETER.search(target) if _QUESTION_MARK in target else None
    if parameter is None:
        return _MISSING
    ticket = _TICKET.fullmatch(parameter[1])
    if ticket is None or time.time() >= int(ticket["expires"]):
        return _INVALID
    signatures = (_sign(key, sale_id, buyer, ticket["expires"].decode()) for key in _keys())
    is_genuine = any(hmac.compare_digest(ticket["mac"].decode(), each) for each in signatures)
    return GOOD_TICKET if is_genuine else _INVALID


def _sign(key: bytes, sale_id: int, buyer: str, expires: str) -> str:
    return hmac.digest(key, f"{sale_id}.{expires}.{buyer}".encode(), "sha256")[:16].hex()
