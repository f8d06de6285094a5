import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idgen import ClockError, Layout, LeaseError
from idgen.lease import Grant
from idgen.sequence import Sequence

T = Layout().epoch_ms + 10**9
GRANT = Grant(node=3, after_ms=0, until_ms=2 * T, deadline=math.inf)


class Clock:
    now = T

    def __call__(self):
        return self.now


def issue(times, count=1, grant=GRANT):
    clock = Clock()
    sequence, ids = Sequence(Layout(), clock), []
    for clock.now in times:
        ids += sequence.take(count, grant)
    return ids


def test_a_clock_that_steps_back_and_returns_repeats_nothing():
    ids = issue([T, T, T - 1, T])
    assert ids == sorted(set(ids))
    assert len(ids) == 4


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.lists(st.integers(-3, 3), min_size=1, max_size=12), st.sampled_from([1, 3000, 5000]))
def test_ids_only_rise_whatever_the_clock_does(offsets, count):
    ids = issue([T + offset for offset in offsets], count)
    assert ids == sorted(set(ids))
    assert {Layout().decode(value).worker for value in (ids[0], ids[-1])} == {3}


def test_a_used_up_sequence_and_a_clock_an_hour_back_is_a_clear_error():
    with pytest.raises(ClockError, match=r"36000\d\d ms behind"):
        issue([T, T - 3_600_000], count=4096)


def test_a_used_up_sequence_rides_out_a_small_rollback():
    assert len(set(issue([T, T - 500], count=4096))) == 8192


def test_the_first_id_comes_after_the_previous_owners_time():
    (value,) = issue([T], grant=GRANT._replace(after_ms=T + 400))
    assert value == Layout().first_id(T + 401, 3)


def test_no_id_is_dated_past_the_lease():
    with pytest.raises(LeaseError):
        issue([T + 1], grant=GRANT._replace(until_ms=T))
