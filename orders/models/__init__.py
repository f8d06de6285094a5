"""These models are PostgreSQL's record of orders, payments and events.

Any step may run twice, so constraints keep the promises: one order for a key, no buyer over the
limit, and one applied payment for an order.
"""

from orders.models.checkouts import Checkout, ClosingLease
from orders.models.entries import SHOWN_STATE, Draw, Entry
from orders.models.events import EVENT_ORDER, Event, EventBatch, WebhookSender
from orders.models.mail import Mail, ResultMailing
from orders.models.orders import (
    HELD_UNITS,
    HOLDS_UNITS,
    OVERDUE,
    CampaignHolding,
    Dispute,
    Failure,
    Holding,
    Loss,
    Order,
    RejectedClaim,
    Source,
    Status,
)
from orders.models.payments import (
    OWED,
    PAID_DECIMALS,
    PAID_DIGITS,
    PAID_ITS_ORDER,
    CallbackReceiver,
    Notice,
    NoticeKind,
    Payment,
    RefusedCallback,
)
