import msgspec
import pytest

from inventory.common.errors import Problem
from orders.payments.facts import FIELDS
from seckill.api.serializers import PaymentFactsSerializer
from seckill.gate.routing import parse_body


class Answer(msgspec.Struct):
    number: int


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (b'{"number": "7"}', "number: Expected `int`, got `str`."),
        (b"{}", "Object missing required field `number`."),
    ],
)
def test_a_refusal_says_what_is_wrong_with_or_without_a_path(body, detail):
    with pytest.raises(Problem) as refused:
        parse_body(body, b"application/json", Answer)
    assert refused.value.document()["detail"] == detail


def test_the_callback_is_described_with_exactly_the_fields_that_are_read():
    assert set(PaymentFactsSerializer().fields) == set(FIELDS)
