"""This module stores, changes and withdraws entries. Redis has no part in it.

All the requests for one sale that arrive together share one commit, under that sale's lock. The
lock gives them their ranks in turn, and lets none slip into a raffle's list after it has closed.
"""

import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from inventory.common.errors import Code, LimitReached, Problem, invalid
from inventory.database import database_now
from inventory.idempotency import fingerprint
from inventory.live.reserve import Wanted
from inventory.locks import locked_sale
from inventory.models import Block, DrawState, EntryRule, Sale, UsedKey, Variant
from inventory.presale import Requirement, write_requirement
from inventory.states import public_state
from orders import batch_sql
from orders.models import Entry, Order, Status
from orders.placing import allowances, campaign_allowances
from seckill.features.raffles.draw import close_list
from seckill.features.raffles.ranks import Ranks
from seckill.features.raffles.reading import EntryFacts, find_own_entries
from seckill.operating.variants import find_variant

MAX_ENTRIES = 10  # One buyer may have this many in a sale, one after another.
State = Entry.State
_CLOSED = {"ended": Code.ENDED, "scheduled": Code.NOT_STARTED, "paused": Code.PAUSED}
_INSERT = """
    INSERT INTO orders_entry (public_id, buyer, number, variant, quantity, reference, requirement,
                              email, language, state, rank, sale_id, created_at)
    SELECT *, %(sale)s, %(now)s FROM json_to_recordset(%(rows)s::json) AS new(
        public_id uuid, buyer text, number int, variant int, quantity int, reference text,
        requirement text, email text, language text, state text, rank bigint)"""


class EntryRequest(NamedTuple):
    sale_id: int
    buyer: str
    wanted: Wanted | None  # It is None to withdraw.
    token_fields: Callable[[], dict[str, Any]]
    on_sale: Mapping[int, int]  # Redis has these units of each variant on sale.
    key: str = ""  # This is any idempotency key, bound to the buyer and the sale.
    contact: Mapping[str, str] = {}  # See contact.py.


EntryOrRefusal = EntryFacts | Problem | None


def change_entries(requests: list[EntryRequest]) -> list[EntryOrRefusal]:
    """Return each buyer's entry as it then is, or None if they have none, or else a refusal."""
    groups: defaultdict[tuple[int, int], dict[int, EntryRequest]] = defaultdict(dict)
    asked: Counter[tuple[int, str]] = Counter()
    for index, request in enumerate(requests):
        asked[request[:2]] += 1  # A buyer's second request must see what their first has done.
        groups[asked[request[:2]], request.sale_id][index] = request
    outcomes: dict[int, EntryOrRefusal] = {}
    for (_, sale_id), group in sorted(groups.items()):
        try:
            with locked_sale(sale_id) as sale:
                decided = _Batch(sale, list(group.values())).run()
        except (Problem, Sale.DoesNotExist) as error:
            code = error.code if isinstance(error, Problem) else Code.NOT_FOUND
            decided = [Problem(code) for _ in group]
        outcomes |= zip(group, decided, strict=True)
    return [outcomes[index] for index in range(len(requests))]


class _Batch:
    """A batch has one request each of several buyers, for one locked sale."""

    def __init__(self, sale: Sale, requests: list[EntryRequest]) -> None:
        self._sale, self._requests, self._now = sale, requests, database_now()
        self._is_raffle = sale.entry == EntryRule.RAFFLE
        close_list(sale, now=self._now)
        self._is_for_the_draw = self._is_raffle and sale.draw_state == DrawState.OPEN
        buyers = [request.buyer for request in requests]
        self._blocked = set(Block.objects.filter(buyer__in=buyers).values_list("buyer", flat=True))
        self._allowances, self._ranks = allowances(sale, buyers), Ranks(sale, buyers)
        self._used_keys = UsedKey.objects.in_bulk([each.key for each in requests if each.key])
        self._variants: dict[str, Variant] = {}
        self._new_keys: list[UsedKey] = []
        self._new: list[EntryFacts] = []
        self._withdrawn: list[int] = []
        self._deleted: list[int] = []

    def run(self) -> list[EntryOrRefusal]:
        outcomes: list[EntryOrRefusal] = []
        pairs = [request[:2] for request in self._requests]
        for request, last in zip(self._requests, find_own_entries(pairs), strict=True):
            try:
                outcomes.append(self._decide(request, last))
            except Problem as refusal:
                outcomes.append(refusal)
        UsedKey.objects.bulk_create(self._new_keys)
        if self._withdrawn or self._deleted:
            Entry.objects.filter(pk__in=self._withdrawn).update(state=State.WITHDRAWN)
            Entry.objects.filter(pk__in=self._deleted).delete()
        if self._new:
            batch_sql.query(_INSERT, self._new, sale=self._sale.pk, now=self._now)
        if not (lines := {each.variant for each in self._new if each.state == State.WAITING}):
            return outcomes
        self._sale.variants.filter(number__in=lines, has_waiters=False).update(has_waiters=True)
        stored = zip(outcomes, find_own_entries(pairs), strict=True)  # These have their positions.
        return [entry if isinstance(each, EntryFacts) else each for each, entry in stored]

    def _decide(self, request: EntryRequest, last: EntryFacts | None) -> EntryFacts | None:
        """A request whose key has been used changes nothing, and finds the entry as it now is."""
        choice = request.wanted and request.wanted[:3]  # An entry names no price.
        asked = fingerprint(choice) if request.key else ""
        if used := self._used_keys.get(request.key):
            if used.request != asked:
                raise Problem(Code.KEY_REUSED)
            return last if request.wanted else None
        if not request.wanted:
            self._withdraw(last)
        entry = self._enter(request, last) if request.wanted else None
        if request.key:
            self._new_keys.append(UsedKey(request.key, asked))
        return entry

    def _enter(self, request: Any, last: EntryFacts | None) -> EntryFacts:
        variant, wanted = self._variant(request.wanted.sku), request.wanted
        present = last if last and self._still_counts(last) else None
        terms = {"variant": variant.number, "quantity": wanted.quantity}
        is_same = present and all(getattr(present, name) == terms[name] for name in terms)
        if present and is_same and present.state not in (State.ENTERED, State.WAITING):
            return _changed(present, request.contact)
        if not (is_same and present and present.reference == wanted.reference):
            self._require_open()
        terms |= {"reference": wanted.reference, "requirement": self._requirement_met(request)}
        terms |= request.contact
        if present and is_same:
            return _changed(present, terms)
        if wanted.quantity > self._allowances[request.buyer]:
            in_campaign = campaign_allowances(self._sale, [request.buyer])[request.buyer]
            raise LimitReached(of_campaign=wanted.quantity > in_campaign)
        if present and present.state == State.ENTERED and self._is_for_the_draw:
            present.sku = variant.sku
            return _changed(present, terms)
        if present and not _may_be_exchanged(present, variant):
            raise Problem(Code.INVALID_TRANSITION, "This entry can no longer be changed.")
        # An entry would get what is on sale at once, and so pass by the sale's entry rule.
        enough = wanted.quantity if self._sale.entry == EntryRule.OPEN else 1
        if not self._is_raffle and request.on_sale.get(variant.number, 0) >= enough:
            raise Problem(Code.INVALID_TRANSITION, "That is on sale now. Buy it instead.")
        if last and last.number >= MAX_ENTRIES:
            raise Problem(Code.TOO_MANY_PLACES, f"You have had {MAX_ENTRIES} entries in this sale.")
        self._withdraw(present)  # One who wants something else goes to the end of its line.
        return self._add(request.buyer, last.number + 1 if last else 1, variant.sku, terms)

    def _withdraw(self, entry: EntryFacts | None) -> None:
        if entry is None or entry.state in (State.WITHDRAWN, State.LAPSED, State.LOST):
            return
        if entry.state == State.WAITING:
            self._withdrawn.append(entry.id)  # The row stays, so that the ranks have no gap.
        elif entry.state == State.WON:
            raise Problem(Code.INVALID_TRANSITION, "This entry has won. Cancel its order instead.")
        elif self._is_for_the_draw:
            self._deleted.append(entry.id)
        else:
            raise Problem(Code.INVALID_TRANSITION, "The list is closed, and its draw is under way.")

    def _add(self, buyer: str, number: int, sku: str, terms: dict[str, Any]) -> EntryFacts:
        rank = None if self._is_for_the_draw else self._ranks.next(buyer, terms["variant"])
        state = State.ENTERED.value if rank is None else State.WAITING.value
        terms = {"email": "", "language": "", **terms}
        self._new.append(
            EntryFacts(
                id=0,
                public_id=str(uuid.uuid4()),
                sale_id=self._sale.pk,
                buyer=buyer,
                number=number,
                rank=rank,
                order_id=None,
                created_at=self._now,
                state=state,
                sku=sku,
                position=None,
                **terms,
            )
        )
        return self._new[-1]

    def _still_counts(self, entry: EntryFacts) -> bool:
        """A raffle gives a buyer one chance. On a waiting list, they may join again afterwards."""
        if self._is_raffle or entry.state in (State.WAITING, State.WITHDRAWN):
            return entry.state != State.WITHDRAWN
        return Order.objects.filter(pk=entry.order_id or 0, status=Status.PENDING).exists()

    def _variant(self, sku: str) -> Variant:
        if sku not in self._variants:
            try:
                self._variants[sku] = find_variant(self._sale, sku)
            except ValidationError as error:
                raise invalid("sku", error.messages[0]) from error
        return self._variants[sku]

    def _require_open(self) -> None:
        if self._sale.draft or not (self._is_raffle or self._sale.waiting_list):
            raise Problem(Code.NOT_FOUND, "This sale has neither a raffle nor a waiting list.")
        if code := _CLOSED.get(public_state(self._sale, 0, self._now)):
            raise Problem(code)

    def _requirement_met(self, request: EntryRequest) -> str:
        presale = self._sale.required_claim
        if request.buyer in self._blocked:
            raise Problem(Code.NOT_ELIGIBLE)
        if presale and not Requirement.of(presale).is_met_by(request.token_fields()):
            raise Problem(Code.NOT_ELIGIBLE, "This is a presale, and your token does not qualify.")
        return write_requirement(presale)


def _may_be_exchanged(entry: EntryFacts, variant: Variant) -> bool:
    """A drawn entry is in a published list. It gives up its place only for another variant."""
    was_drawn = (entry.rank or 0) <= 0
    return entry.state == State.WAITING and not (was_drawn and entry.variant == variant.number)


def _changed(entry: EntryFacts, terms: dict[str, Any]) -> EntryFacts:
    if changes := {name: new for name, new in terms.items() if new != getattr(entry, name)}:
        Entry.objects.filter(pk=entry.id).update(**changes)
        for name, new in changes.items():
            setattr(entry, name, new)
    return entry
