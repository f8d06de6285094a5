"""The route on which the shop reports payments, and what it shares with the providers' routes.

A route only reads the body and words the answer. What a notification means, and when it may be
acknowledged, is decided in orders/payments/intake.py.
"""

from django.conf import settings
from drf_spectacular.utils import OpenApiParameter

from inventory.common.errors import Code, Problem
from inventory.common.order_log import BatchedLog
from orders.payments.intake import Read
from orders.payments.senders import SHOP, Receipt, Sender
from seckill.api.serializers import CallbackSerializer, PaymentSerializer
from seckill.gate.routing import Outcome, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import NO_STORE, Answer, Request, problem_answer

PREFIX = "/api/v1/payments/"


_SIGNATURE = [
    OpenApiParameter(f"webhook-{name}", str, OpenApiParameter.HEADER, required=True)
    for name in ("id", "timestamp", "signature")
]


class NotificationRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._intake, self._bodies = runtime.payments, runtime.payment_bodies
        self._log = BatchedLog()

    async def notify(self, sender: Sender, read: Read, request: Request) -> Answer:
        if not all(getattr(settings, name) for name in sender.settings):
            raise Problem(Code.NOT_FOUND, f"This route needs {' and '.join(sender.settings)}.")
        headers = {
            name.decode(): value.decode("latin-1") for name, value in request.headers.items()
        }
        try:
            async with self._bodies.read(request) as body:
                recorded = await self._intake.take(sender, read, headers, body)
        except Problem as problem:
            if receipt := sender.failure(problem):
                return _answer(problem.code.status, receipt, problem.code)
            return problem_answer(problem)
        if recorded and recorded.order_id:
            step = f"{recorded._meta.model_name}.{recorded.state}"
            self._log.note(step, [recorded.order_id], [request.id])
        return _answer(200, sender.success(recorded), recorded.state if recorded else "ignored")


class PaymentRoutes(NotificationRoutes):
    @route(
        "POST",
        f"{PREFIX}callback",
        "payments",
        parameters=_SIGNATURE,
        request=CallbackSerializer,
        responses=PaymentSerializer,
        auth=[],
    )
    def callback(self, request: Request) -> Outcome:
        """Report a payment, signed as a Standard Webhook with SECKILL_PAYMENT_SECRET.

        Where no payment is concerned, the answer has only a `state`: applied, waiting or ignored.
        """
        return self.notify(SHOP, SHOP.read, request)


def _answer(status: int, receipt: Receipt, outcome: str) -> Answer:
    headers = b"content-type: %b\r\n%b" % (receipt.content_type, NO_STORE)
    return Answer(status, headers, receipt.body, str(outcome))
