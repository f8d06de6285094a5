from datetime import datetime

import pytest
from django.core.exceptions import ValidationError

from inventory.common.spelling import read_time


@pytest.fixture(autouse=True)
def in_berlin(settings):
    settings.TIME_ZONE = "Europe/Berlin"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2027年11月11日 晚上12点", "2027-11-12 00:00+01"),
        ("2027年11月11日晚上12点半", "2027-11-12 00:30+01"),
        ("2027年11月30日 24点", "2027-12-01 00:00+01"),
        ("2027-12-31 24:00", "2028-01-01 00:00+01"),
        ("2027-11-11T24:00:00+08:00", "2027-11-12 00:00+08"),
        ("27.03.2027 24:00", "2027-03-28 00:00+01"),
        ("2027年11月11日 晚上8点半", "2027-11-11 20:30+01"),
        ("2027年11月11日 晚8点一刻", "2027-11-11 20:15+01"),
        ("2027年11月11日 晚上20点整", "2027-11-11 20:00+01"),
        ("2027年11月11日 中午12点", "2027-11-11 12:00+01"),
        ("2027年11月11日 中午1点", "2027-11-11 13:00+01"),
        ("2027/11/11 下午12:30:05", "2027-11-11 12:30:05+01"),
        ("2027年11月11日 凌晨0点", "2027-11-11 00:00+01"),
        ("2027年11月11日 凌晨2点5分", "2027-11-11 02:05+01"),
        ("2027年11月11日 上午10点", "2027-11-11 10:00+01"),
        ("11/11/2027 12 AM", "2027-11-11 00:00+01"),
        ("2027-11-11 20:00-05:00", "2027-11-11 20:00-05"),
        ("2027-11-11 08:00:00-10:00", "2027-11-11 08:00-10"),
    ],
)
def test_a_time_with_one_reading_is_read(text, meant):
    assert read_time(text) == datetime.fromisoformat(meant)


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("01/02/2027 20:00", "2027-01-02 20:00 or 2027-02-01 20:00"),
        ("2027年11月11日 早上12点", "2027-11-11 00:00 or 2027-11-11 12:00"),
        ("2027年11月11日 凌晨12点", "2027-11-11 00:00 or 2027-11-12 00:00"),
        ("2027年11月11日 晚上0点", "2027-11-11 00:00 or 2027-11-12 00:00"),
        ("2027年11月11日 晚上1点", "2027-11-11 01:00 or 2027-11-12 01:00"),
        ("2027-10-31 02:30", r"2027-10-31 02:30\+02:00 or 2027-10-31 02:30\+01:00"),
        ("2027-11-11 08:00-10:00", "last until 10:00, or be at UTC-10:00"),
    ],
)
def test_a_time_with_two_readings_is_refused_with_both(text, readings):
    with pytest.raises(ValidationError, match=readings):
        read_time(text)


@pytest.mark.parametrize(
    "text",
    [
        "20:00",
        "11-21 20:00",
        "2027-13-01",
        "2027-11-11 25:00",
        "2027-11-11 20:00 21:00",
        "2027-11-11 22:00-20:00",
        "2027年11月11日 中午8点",
        "9999-12-31 24:00",
        "2027-11-11" + " " * 100 + "20:00",
    ],
)
def test_text_that_is_no_time_is_refused(text):
    with pytest.raises(ValidationError, match="cannot be read as a date and a time"):
        read_time(text)
