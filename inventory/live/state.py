"""A sale's state in Redis: its settings and its counters."""

import contextlib
import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import msgspec
from redis import RedisError

from inventory.live import SaleMissing
from inventory.live.claims import Claim, key_field, parse_claims
from inventory.live.flags import LEASE_MS
from inventory.live.keys import SaleScript, sale_client, sale_key
from inventory.live.public_sale import PublicSale
from inventory.models import Sale, sku_key
from inventory.presale import Requirement
from inventory.redis.topology import topology

logger = logging.getLogger(__name__)

_APPLY_MOVEMENTS = SaleScript("apply_movements")
_CLOSE = SaleScript("close")
_CORRECT_STOCK = SaleScript("correct_stock")
_COUNTERS = SaleScript("counters", "turns")
_DROP = SaleScript("drop")
_ERASE = SaleScript("erase", "turns")
_REVIVE = SaleScript("revive", "turns")
_SETTINGS = SaleScript("settings")
_WITHDRAW = SaleScript("withdraw")


MOVEMENT_FIELDS = ("number", "kind", "variant", "units", "buyer", "allowance")


class VariantCounters(msgspec.Struct):
    left: int
    queued: int


class Counters(msgspec.Struct):
    by_variant: list[VariantCounters]
    left: int
    queued: int  # Units in the stream.
    claims: int  # Claims in the stream.
    cursor: int
    settled: int
    revived: int
    revision: int
    keys_intact: bool  # No key of the sale was lost.
    winners: int
    filter_complete: bool
    filter_capacity: int
    waiting: int
    backlog_age_ms: int

    @property
    def needs_filter(self) -> bool:
        return not self.filter_complete or self.winners > self.filter_capacity

    def have_history_of(self, sale: Sale) -> bool:
        """Whether Redis has seen the same orders, movements and revisions as this row."""
        seen = (self.settled, self.revived, self.cursor, self.revision)
        return self.keys_intact and seen == (
            sale.settled,
            sale.revived,
            sale.ledger_head,
            sale.revision,
        )


def read_counters(sale_id: int) -> Counters:
    return read_counters_and_head(sale_id, 0)[0]


def read_counters_and_head(sale_id: int, count: int) -> tuple[Counters, list[Claim]]:
    figures, head = _COUNTERS(sale_id, head=count)
    try:
        return msgspec.json.decode(figures, type=Counters), parse_claims(head[:count])
    except msgspec.ValidationError as error:
        raise SaleMissing(sale_id) from error


def is_loaded(sale_id: int) -> bool:
    return bool(sale_client(sale_id).hexists(sale_key(sale_id), "live"))


def encode_settings(sale: Sale) -> dict[str, object]:
    public_sale = PublicSale.of(sale)
    skus = {sku_key(str(shown["sku"])): number for number, shown in public_sale.variants}
    claim = sale.required_claim and Requirement.of(sale.required_claim)
    fields = {
        "revision": sale.revision,
        "starts_ms": _ms(sale.starts_at),
        "ends_ms": 0 if sale.closed_at else _ms(sale.ends_at),  # Whatever Redis's clock says.
        "draw_closes_ms": _ms(sale.first_opens_at),
        "paused": int(sale.paused),
        "limit": sale.per_buyer_limit,
        "entry": str(sale.entry),
        "admit_rate": sale.admit_per_second,
        "max_holds": sale.max_holds_per_buyer or 0,
        "required_claim": msgspec.json.encode(claim).decode() if claim else "",
        "variants": len(skus),
        "skus": msgspec.json.encode(skus).decode() if any(skus) else "",
    }
    return {"fields": fields, "public": msgspec.json.encode(public_sale).decode()}


def push_settings(sale: Sale) -> float:
    """Returns the seconds until every web process answers by them."""
    return _SETTINGS(sale.pk, settings=encode_settings(sale)) / 1000


def apply_movements(sale_id: int, movements: Sequence[tuple[object, ...]]) -> int:
    """The number of the last ledger movement that Redis has applied."""
    return _APPLY_MOVEMENTS(sale_id, movements=movements)


def withdraw(sale_id: int, variant: int, units: int) -> int:
    """Takes all of these units off sale, or none. Returns how many were there to take."""
    return _WITHDRAW(sale_id, variant=variant, units=units, token=f"w{secrets.token_hex(8)}")


def take_for_revival(sale: Sale, buyer: str, variant: int, quantity: int) -> bool:
    """Raises SaleMissing unless Redis is in step with this locked sale."""
    taken = _REVIVE(
        sale.pk,
        buyer=buyer,
        variant=variant,
        quantity=quantity,
        revived=sale.revived,
        cursor=sale.ledger_head,
    )
    return taken == 1


def erase(sale_id: int, buyer: str, *, alias: str, held: int, keys: Mapping[int, str]) -> None:
    """`keys` has the idempotency key of each of the buyer's orders, by ID."""
    orders = [(str(order_id), key_field(buyer, key)) for order_id, key in keys.items()]
    _ERASE(sale_id, buyer=buyer, alias=alias, held=held, orders=orders)


def correct_stock(sale: Sale) -> tuple[int, int]:
    """The units that had to be added to some variants, and taken from others."""
    return _CORRECT_STOCK(
        sale.pk,
        unsold=sale.unsold_by_variant,
        cursor=sale.ledger_head,
        settled=sale.settled,
        lease_ms=LEASE_MS,
    )


def primary_of(sale_id: int) -> str:
    return topology().locate(sale_key(sale_id))


def exists(sale_id: int) -> bool:
    """Whether Redis has the sale, open or not."""
    return bool(sale_client(sale_id).exists(sale_key(sale_id)))


def close(sale_id: int) -> bool:
    return bool(_CLOSE(sale_id))


def drop(sale_id: int, *, keep_claims: bool = True) -> bool:
    return bool(_DROP(sale_id, keep_claims=keep_claims))


@contextlib.contextmanager
def or_left_to_the_sweep(sale_id: int) -> Iterator[None]:
    """For copying what PostgreSQL has committed: the sweep repeats a copy that fails."""
    try:
        yield
    except (RedisError, SaleMissing) as error:
        logger.warning("Sale %s is not yet up to date in Redis: %r", sale_id, error)


def _ms(time: datetime) -> int:
    return int(time.timestamp() * 1000)
