"""Every refusal is a `Problem` with a code from one table, so all routes refuse in one form."""

import math
from collections.abc import Mapping
from enum import StrEnum


class Code(StrEnum):
    status: int
    message: str

    def __new__(cls, value: str, status: int = 0, message: str = "") -> "Code":
        code = str.__new__(cls, value)
        code._value_, code.status, code.message = value, status, message
        return code

    INVALID_REQUEST = "invalid_request", 400, "The request is not valid."
    KEY_MISSING = "idempotency_key_missing", 400, "Send an Idempotency-Key header."
    UNAUTHENTICATED = "unauthenticated", 401, "Valid credentials are required."
    FORBIDDEN = "forbidden", 403, "You may not do this."
    NOT_ELIGIBLE = "not_eligible", 403, "You may not buy in this sale."
    TICKET_REQUIRED = "ticket_required", 403, "This sale is bought through a purchase URL."
    TICKET_INVALID = "ticket_invalid", 403, "This purchase URL has expired or is not yours."
    CAPTCHA_FAILED = "captcha_failed", 403, "The answer is wrong, or the challenge is used up."
    NOT_FOUND = "not_found", 404, "Not found."
    METHOD_NOT_ALLOWED = "method_not_allowed", 405, "This route does not take that method."
    SOLD_OUT = "sold_out", 409, "The sale is sold out."
    NOT_ENOUGH_STOCK = "not_enough_stock", 409, "Fewer units are left than that."
    NOT_STARTED = "not_started", 409, "The sale has not started."
    PAUSED = "paused", 409, "The sale is paused."
    ENDED = "ended", 409, "The sale has ended."
    LIMIT_REACHED = "limit_reached", 409, "That would pass the limit per buyer."
    PRICE_CHANGED = "price_changed", 409, "The price is no longer that."
    TOO_MANY_PLACES = "too_many_places", 409, "You have left this waiting room too often."
    INVALID_TRANSITION = "invalid_transition", 409, "The present state does not allow this."
    ADDRESS_REQUIRED = "address_required", 409, "Give the order's address before paying."
    CHECKOUT_REFUSED = "checkout_refused", 409, "This checkout cannot be opened."
    CHECKOUT_STILL_OPEN = "checkout_still_open", 409, "An earlier checkout can still be paid."
    IN_PROGRESS = "in_progress", 409, "A request with this key is still running."
    TOO_LARGE = "too_large", 413, "The body is too large."
    UNSUPPORTED_MEDIA_TYPE = "unsupported_media_type", 415, "Send the body as application/json."
    KEY_REUSED = "idempotency_key_reused", 422, "This key was used for another request."
    RATE_LIMITED = "rate_limited", 429, "Too many requests."
    INTERNAL_ERROR = "internal_error", 500, "Something went wrong on the server."
    UNAVAILABLE = "unavailable", 503, "The outcome is unknown. Retry with the same key."


_RETRY_SOON = (Code.CHECKOUT_STILL_OPEN, Code.IN_PROGRESS, Code.RATE_LIMITED, Code.UNAVAILABLE)


class Problem(Exception):
    """A problem is a refusal, which HTTP shows as RFC 9457 problem details."""

    def __init__(
        self,
        code: Code,
        detail: str = "",
        *,
        errors: object = None,
        retry_after_s: float = 1,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(detail or code.message)
        self.code = code
        self.errors = errors
        self.headers = dict(headers or {})
        if code in _RETRY_SOON:
            self.headers["Retry-After"] = str(max(1, math.ceil(retry_after_s)))
        elif code is Code.UNAUTHENTICATED:
            self.headers.setdefault("WWW-Authenticate", "Bearer")

    def document(self) -> dict[str, object]:
        code = self.code
        document = {"status": code.status, "code": code.value, "title": code.message}
        if str(self) != code.message:
            document["detail"] = str(self)
        if self.errors:
            document["errors"] = self.errors
        return document


class LimitReached(Problem):
    """Its member `limit` says whose limit it was."""

    def __init__(self, *, of_campaign: bool) -> None:
        detail = "That would pass the campaign's limit per buyer, over all of its sales."
        super().__init__(Code.LIMIT_REACHED, detail if of_campaign else "")
        self._limit = "campaign" if of_campaign else "sale"

    def document(self) -> dict[str, object]:
        return super().document() | {"limit": self._limit}


def invalid(field: str, message: str) -> Problem:
    return invalid_fields({field: [message]})


def invalid_fields(errors: Mapping[str, object]) -> Problem:
    """A field has a list of messages. A nested one has its own such errors, or a list of them."""
    return Problem(Code.INVALID_REQUEST, _first(errors), errors=errors)


def _first(errors: object) -> str:
    if isinstance(errors, dict):
        return " ".join(f"{field}: {_first(found)}" for field, found in errors.items())
    if isinstance(errors, list):  # In a list of objects, the valid ones have no errors.
        return _first(next(filter(None, errors), ""))
    return str(errors)
