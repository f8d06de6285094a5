from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idgen import ClockError, Layout

LAYOUT = Layout()


@settings(derandomize=True, database=None)
@given(st.integers(0, 2**41 - 1), st.integers(0, 31), st.integers(0, 31), st.integers(0, 4095))
def test_an_id_decodes_to_its_parts(elapsed_ms, datacenter, worker, sequence):
    (node,) = LAYOUT.nodes(datacenter, worker)
    value = LAYOUT.first_id(LAYOUT.epoch_ms + elapsed_ms, node) + sequence
    assert value == elapsed_ms << 22 | datacenter << 17 | worker << 12 | sequence
    time, *numbers = LAYOUT.decode(value)
    assert round(time.timestamp() * 1000) == LAYOUT.epoch_ms + elapsed_ms
    assert numbers == [datacenter, worker, sequence]


def test_epoch_and_widths_are_configurable():
    layout = Layout(epoch_ms=0, time_bits=43, datacenter_bits=0, worker_bits=10, sequence_bits=10)
    assert layout.decode(layout.first_id(1000, 900) + 7) == (
        datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
        *(0, 900, 7),
    )


@pytest.mark.parametrize(("offset", "cause"), [(-1, "before the ID epoch"), (2**41, "41 bits")])
def test_a_time_outside_the_layout_is_a_clear_error(offset, cause):
    with pytest.raises(ClockError, match=cause):
        LAYOUT.first_id(LAYOUT.epoch_ms + offset, 0)


def test_impossible_numbers_are_refused():
    with pytest.raises(ValueError, match="63 bits"):
        Layout(time_bits=42)
    with pytest.raises(ValueError, match="from 0 to 31"):
        LAYOUT.nodes(None, 32)
    with pytest.raises(ValueError, match="not an ID"):
        LAYOUT.decode(2**63)
