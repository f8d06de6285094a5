"""Gives a crowd a campaign's programme, page and reminders from memory."""

from seckill.gate.pages import LIST_LASTS_S, PAGE_LASTS_S, language_of
from seckill.gate.routing import Outcome, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import Request
from seckill.http.shared import SharedAnswers


class CampaignRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._answer = SharedAnswers(runtime.django).answer

    @route("GET", "/api/v1/campaigns/[0-9]{1,9}")
    def programme(self, request: Request) -> Outcome:
        """With no language, it is kept in quiet times too, when a few pages already poll it."""
        return self._answer(request, request.path.encode(), "", LIST_LASTS_S)

    @route("GET", r"/campaigns/[0-9]{1,9}/(?:[0-9]{1,9}-[0-9]{1,10}\.ics)?")
    def page(self, request: Request) -> Outcome:
        return self._answer(request, request.path.encode(), language_of(request), PAGE_LASTS_S)


ROUTES = [CampaignRoutes]
