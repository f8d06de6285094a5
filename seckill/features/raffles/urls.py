"""Serves a raffle's draw to anyone, and lets operators list and withdraw entries."""

from typing import Any
from uuid import UUID

from django.urls import path
from django_filters.rest_framework import DjangoFilterBackend, FilterSet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from inventory.common.errors import Code, Problem
from inventory.live.public_sale import seed_hash
from orders.models import Draw, Entry
from seckill.api.filters import IdFilter, TextFilter, WordFilter
from seckill.api.views import ApiView, OperatorView, urls_of
from seckill.console.figures import UNPAID_WINS
from seckill.features.raffles import formula
from seckill.features.raffles.draw import PAGE, first_page, list_of
from seckill.features.raffles.reading import entry_document, find_entries
from seckill.features.raffles.support import Withdrawal, with_sku, withdraw_entries
from seckill.middleware.ratelimit import rate_limit

_NOT_WITHDRAWN = {
    Withdrawal.HAS_WON: "This entry has won. Cancel its order instead.",
    Withdrawal.IS_OVER: "This entry can no longer win, so there is nothing to withdraw.",
    Withdrawal.IS_BEING_DRAWN: "The list is closed. Withdraw this entry after its draw.",
}


class EntrySerializer(serializers.Serializer):
    id = serializers.UUIDField()
    sale = serializers.IntegerField()
    buyer = serializers.CharField()
    state = serializers.ChoiceField(Entry.State.values)
    sku = serializers.CharField()
    quantity = serializers.IntegerField()
    reference = serializers.CharField()
    position = serializers.IntegerField(allow_null=True, help_text="Among its variant's waiters.")
    order_id = serializers.CharField(allow_null=True)
    created_at = serializers.DateTimeField()


class DrawnEntrySerializer(serializers.Serializer):
    id = serializers.UUIDField()
    sku = serializers.CharField()
    quantity = serializers.IntegerField()
    place = serializers.IntegerField(allow_null=True, help_text="In its variant, as it was drawn.")
    won = serializers.BooleanField()


class BeaconSerializer(serializers.Serializer):
    chain = serializers.CharField()
    planned_round = serializers.IntegerField()
    round = serializers.IntegerField(help_text="It is later than planned if the list was late.")
    signature = serializers.CharField(allow_null=True)
    randomness = serializers.CharField(allow_null=True)


class DrawSerializer(serializers.Serializer):
    sale = serializers.IntegerField()
    state = serializers.ChoiceField(["awaiting_beacon", "drawn"])
    draw_at = serializers.DateTimeField()
    published_at = serializers.DateTimeField()
    seed_hash = serializers.CharField()
    seed = serializers.CharField(allow_null=True)
    list_hash = serializers.CharField()
    beacon = BeaconSerializer(allow_null=True)
    count = serializers.IntegerField()
    entries = DrawnEntrySerializer(many=True)
    next = serializers.CharField(allow_null=True, help_text="It has the list's next page.")


class DrawFilters(FilterSet):
    after = IdFilter("pk", lookup_expr="gt")


@rate_limit("20/s")
class SaleDraw(ApiView):
    filterset_class = DrawFilters

    @extend_schema(
        operation_id="sales_draw_retrieve",
        responses=DrawSerializer,
        parameters=[OpenApiParameter("after", int)],
    )
    def get(self, request: Request, id: int) -> Response:
        """What anyone needs to check a raffle's draw, with 5,000 entries to a page."""
        public = Draw.objects.exclude(beacon_round=None, drawn_at=None).select_related("sale")
        if not (draw := public.filter(pk=id).first()):
            raise Problem(Code.NOT_FOUND, "This sale has no draw yet.")
        if draw.sale.forgotten_entries:
            detail = f"This draw's list is no longer kept. Its hash was {draw.list_hash}."
            raise Problem(Code.NOT_FOUND, detail)
        page = first_page(DjangoFilterBackend().filter_queryset(request, list_of(draw), self))
        url = request.build_absolute_uri()
        following = replace_query_param(url, "after", page[-1][0]) if len(page) == PAGE else None
        return Response(_draw_document(draw, page) | {"next": following})


def _draw_document(draw: Draw, page: list[Any]) -> dict[str, Any]:
    sale = draw.sale
    beacon = draw.beacon_round and {
        "chain": formula.QUICKNET,
        "planned_round": formula.round_after(sale.draw_at or draw.published_at),
        "round": draw.beacon_round,
        "signature": draw.signature or None,
        "randomness": formula.randomness_of(draw.signature) or None,
    }
    entries = [
        {
            "id": entry_id,
            "sku": draw.skus[variant],
            "quantity": quantity,
            "place": None if rank is None else rank + draw.counts[variant],
            "won": order_id is not None,
        }
        for _, entry_id, variant, quantity, rank, order_id in page
    ]
    return {
        "sale": sale.pk,
        "state": "drawn" if draw.drawn_at else "awaiting_beacon",
        "draw_at": sale.draw_at,
        "published_at": draw.published_at,
        "seed_hash": seed_hash(sale.seed),
        "seed": sale.seed if draw.drawn_at else None,
        "list_hash": draw.list_hash,
        "beacon": beacon,
        "count": sum(draw.counts),
        "entries": entries,
    }


class EntryFilters(FilterSet):
    sale = IdFilter()
    buyer = TextFilter()
    state = WordFilter(Entry.State.values, "shown_state")
    sku = TextFilter(lookup_expr="iexact", method=lambda entries, _, sku: with_sku(entries, sku))
    unpaid = WordFilter(["true"], method=lambda entries, *_: entries.filter(UNPAID_WINS))


class OperatorEntries(OperatorView):
    queryset = Entry.objects.with_shown_state()
    filterset_class = EntryFilters
    lookup_field, lookup_url_kwarg = "public_id", "id"
    lookup_value_regex = "[0-9A-Fa-f-]+"
    codenames = {"destroy": "withdraw_entry"}

    @extend_schema(responses=EntrySerializer(many=True))
    def list(self, request: Request) -> Response:
        page: Any = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        entries = find_entries([entry.pk for entry in page])
        return self.get_paginated_response(list(map(entry_document, entries)))

    @extend_schema(
        parameters=[OpenApiParameter("id", UUID, "path")], request=None, responses={204: None}
    )
    def destroy(self, request: Request, id: str) -> Response:
        """Withdraw an entry that can still win. Before a raffle's draw, that deletes it."""
        entry = self.get_object()
        (outcome,) = withdraw_entries(request.user, sale_id=entry.sale_id, keys=[entry.pk])
        if cause := _NOT_WITHDRAWN.get(outcome):
            raise Problem(Code.INVALID_TRANSITION, cause)
        return Response(status=204)


urlpatterns = [
    path("sales/<int:id>/draw", SaleDraw.as_view()),
    *urls_of({"operator/entries": OperatorEntries}),
]
