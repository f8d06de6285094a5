"""What the sale page's script says. It fills in the {names}."""

from django.utils.translation import gettext_lazy as _

STATE_NAMES = {
    "scheduled": _("Coming soon"),
    "open": _("On sale"),
    "sold_out": _("Sold out"),
    "paused": _("Paused"),
    "ended": _("Ended"),
    "draft": _("Draft"),
}

_REFUSALS = {
    "sold_out": _("Sold out. Units that are not paid for come back on sale."),
    "not_enough_stock": _("Fewer units are left than you asked for. Try a smaller quantity."),
    "not_started": _("The sale has not started yet."),
    "paused": _("The sale is paused. Try again in a moment."),
    "ended": _("The sale has ended."),
    "limit_reached": _("That is more than one buyer may have in this sale."),
    "not_eligible": _("This account cannot buy in this sale."),
    "captcha_failed": _("That was not right. Here is another sum."),
    "rate_limited": _("Too many tries. Wait a moment, then try again."),
    "unauthenticated": _("Your sign-in has expired. Sign in again to go on."),
    "unavailable": _("We could not reach the server. Try again: you will not buy twice."),
    "invalid_transition": _("This order can no longer be changed."),
    "invalid_request": _("That is not valid. Check what you entered."),
    "not_found": _("This sale no longer exists."),
    "rejected": _("Your order could not be stored, and nothing was bought. Please try again."),
}

WORDS = {
    **{f"state_{state}": name for state, name in STATE_NAMES.items()},
    **{f"refused_{code}": text for code, text in _REFUSALS.items()},
    "unknown": _("Something went wrong. Please try again."),
    "starts_in": _("Starts in"),
    "ends_in": _("Ends in"),
    "days": _("{days} d {time}"),
    "remaining": _("{remaining} of {stock} left"),
    "wrong_password": _("The username or password is wrong."),
    "waiting_for_draw": _("You are in. Places are drawn when the sale starts."),
    "waiting": _("You are number {position}, with {ahead} ahead of you. About {time} to go."),
    "waiting_sold_out": _("Sold out for now. You keep place {position} for units that come back."),
    "buying": _("Buying…"),
    "retrying": _("The server is busy. Trying again; you will not buy twice."),
    "queued": _("Reserved for you. Writing your order…"),
    "won": _("You got it!"),
    "total": _("Quantity {quantity}, total {amount} {currency}"),
    "pay_within": _("Pay within {time}"),
    "pending_payment": _("Awaiting payment"),
    "paid": _("Paid"),
    "cancelled": _("Cancelled"),
    "expired": _("Expired: it was not paid in time."),
    "failed": _("This order did not go through."),
    "refunded": _("Refunded"),
    "refund_due": _("The shop owes you a refund."),
}
