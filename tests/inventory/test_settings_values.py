import pytest

from config.environment import broker
from inventory.rates import Rate
from inventory.store.health import unsafe_settings
from inventory.store.url import RedisUrl
from loadtests import redis_groups


@pytest.mark.parametrize(
    ("text", "rate"),
    [("5/s", (5, 1)), (" 5 / Second", (5, 1)), ("20/10s", (20, 10)), ("9/MIN", (9, 60))],
)
def test_rates_as_people_write_them(text, rate):
    assert Rate.parse(text) == rate


@pytest.mark.parametrize("text", ["5", "0/s", "5/0s", "5/ms", "5/fortnight", "-1/s"])
def test_what_is_no_rate_is_named(text):
    with pytest.raises(ValueError, match="Write it like"):
        Rate.parse(text)


def test_a_sentinel_url_is_translated_for_celery():
    url, options = broker(RedisUrl.parse("redis+sentinel://:pw@a,b:7/shop/2?sentinel_password=s"))
    assert url == "sentinel://:pw@a:26379/2;sentinel://:pw@b:7/2"
    assert (options["master_name"], options["sentinel_kwargs"]["password"]) == ("shop", "s")


def test_a_redis_that_voids_a_promise_is_named(settings):
    assert unsafe_settings(settings.REDIS.text) == []
    with redis_groups.servers() as group:
        warnings = unsafe_settings(group.url(*group.start(["maxmemory-policy allkeys-lru"])))
    assert [text.split()[0] for text in warnings] == [
        "appendonly",
        "appendfsync",
        "maxmemory-policy",
    ]
