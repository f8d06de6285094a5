import pytest

from loadtests.shop import Shop
from tests.support import running_gate


@pytest.fixture(scope="module", params=["own", "asgi"])
def way_in(request, django_db_blocker):
    """A gate's URL: by Seckill's own connections, and then by an ASGI server."""
    with django_db_blocker.unblock(), running_gate(request.param) as url:
        yield url


@pytest.fixture
def either_shop(way_in, secrets):
    with Shop(way_in, secrets) as client:
        yield client
