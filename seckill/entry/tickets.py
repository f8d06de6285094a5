"""The hidden purchase URL: signed, short-lived, and good for one buyer in one sale."""

import functools
import hmac
import re
import time

from inventory.live.reserve import BAD_TICKET, NO_TICKET
from seckill.auth.tokens import derived_keys

TICKET_SECONDS = 60
ROUND = 1  # Only release 0.1's waiting room issued others.
_PARAMETER = re.compile(rb"[?&]ticket=([^&]*)")
_TICKET = re.compile(rb"([0-9]{1,12})\.([0-9]{1,14})\.([0-9a-f]{32})")
_keys = functools.cache(lambda: derived_keys("tickets"))


def purchase_url(sale_id: int, buyer: str) -> str:
    expires = int(time.time()) + TICKET_SECONDS
    signature = _sign(_keys()[0], sale_id, buyer, expires, ROUND)
    return f"/api/v1/sales/{sale_id}/purchases?ticket={expires}.{ROUND}.{signature}"


def read_ticket(target: bytes, sale_id: int, buyer: str) -> int:
    """The ticket's round, NO_TICKET or BAD_TICKET. reserve.lua judges it, after any replay."""
    parameter = _PARAMETER.search(target) if b"?" in target else None
    if parameter is None:
        return NO_TICKET
    ticket = _TICKET.fullmatch(parameter[1])
    if ticket is None:
        return BAD_TICKET
    expires, round_ = int(ticket[1]), int(ticket[2])
    signatures = (_sign(key, sale_id, buyer, expires, round_) for key in _keys())
    genuine = any(hmac.compare_digest(ticket[3].decode(), each) for each in signatures)
    return round_ if genuine and time.time() < expires else BAD_TICKET


def _sign(key: bytes, sale_id: int, buyer: str, expires: int, round_: int) -> str:
    message = f"{sale_id}.{expires}.{round_}.{buyer}".encode()
    return hmac.digest(key, message, "sha256")[:16].hex()
