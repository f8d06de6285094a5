"""A purchase that has won: what Redis queues for settlement, and what an order is placed from."""

import msgspec

from inventory.common.idempotency import MAX_KEY_LENGTH
from inventory.common.ids import MAX_ID
from inventory.models import MAX_BUYER_LENGTH, MAX_NAME_LENGTH, MAX_QUANTITY, MAX_VARIANTS


class Purchase(msgspec.Struct, frozen=True):
    order_id: int
    buyer: str
    key: str  # The buyer's idempotency key.
    quantity: int
    variant: int  # The variant's number.
    reference: str

    def is_storable(self) -> bool:
        return (
            0 < self.order_id <= MAX_ID
            and 0 < self.quantity <= MAX_QUANTITY
            and 0 < len(self.buyer) <= MAX_BUYER_LENGTH
            and len(self.key) <= MAX_KEY_LENGTH
            and 0 <= self.variant < MAX_VARIANTS
            and len(self.reference) <= MAX_NAME_LENGTH
            and "\0" not in self.buyer + self.key + self.reference
        )
