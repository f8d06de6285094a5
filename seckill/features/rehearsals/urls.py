"""Serves the routes by which `seckill rehearse` makes, audits and removes its hidden sale."""

import dataclasses

from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from inventory.models import Sale
from orders.audit import audit_sale
from seckill.api.fields import StrictSerializer
from seckill.api.views import OperatorView, urls_of
from seckill.auth.tokens import issue_session
from seckill.features.rehearsals import rehearsals
from seckill.gate.eligibility import REHEARSER_NAME
from seckill.http.sockets import MAX_CROWD


class RehearsalSerializer(StrictSerializer):
    buyers = serializers.IntegerField(min_value=1, max_value=MAX_CROWD, write_only=True)
    stock = serializers.IntegerField(min_value=1, max_value=MAX_CROWD, write_only=True)
    starts_in_seconds = serializers.IntegerField(min_value=0, max_value=60, write_only=True)
    sale = serializers.IntegerField(read_only=True)
    tokens = serializers.ListField(child=serializers.CharField(), read_only=True)


class AuditSerializer(serializers.Serializer):
    sale = serializers.IntegerField()
    stock = serializers.IntegerField()
    sold = serializers.IntegerField()
    paid = serializers.IntegerField()
    orders = serializers.IntegerField()
    left = serializers.IntegerField(allow_null=True)
    queued = serializers.IntegerField(allow_null=True)
    broken = serializers.ListField(child=serializers.CharField())


class OperatorRehearsals(OperatorView):
    queryset = Sale.objects.filter(is_rehearsal=True)
    serializer_class = RehearsalSerializer
    filter_backends = ()
    codenames = dict.fromkeys(("retrieve", "destroy"), "add_sale")

    def create(self, request: Request) -> Response:
        """Make a hidden sale of free units, and a token for each of its buyers."""
        asked = self.valid(RehearsalSerializer)
        sale = rehearsals.start_rehearsal(
            stock=asked["stock"], starts_in_seconds=asked["starts_in_seconds"]
        )
        fields = {rehearsals.REQUIREMENT["name"]: rehearsals.REQUIREMENT["value"]}
        names = (f"{REHEARSER_NAME}{sale.pk}-{n}" for n in range(asked["buyers"]))
        tokens = [issue_session(name, rehearsals.LIFETIME, **fields)[0] for name in names]
        return Response({"sale": sale.pk, "tokens": tokens}, status.HTTP_201_CREATED)

    @extend_schema(responses=AuditSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        """Audit the rehearsal's sale."""
        return Response(dataclasses.asdict(audit_sale(self.get_object().pk)))

    def destroy(self, request: Request, pk: str) -> Response:
        """Remove the rehearsal's sale, with all its orders."""
        rehearsals.remove_rehearsal(sale_id=self.get_object().pk)
        return Response(status=status.HTTP_204_NO_CONTENT)


urlpatterns = urls_of({"operator/rehearsals": OperatorRehearsals})
