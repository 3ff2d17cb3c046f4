"""When each kind of msdb schedule starts a job."""

from datetime import UTC, timedelta

import pytest

from jobguard.model.schedule import Schedule
from jobguard.model.times import parse_zone
from tests.support.site import at

HOURLY = {"freq_subday_type": 8, "freq_subday_interval": 1}


def starts(number, since="2027-03-01", zone=UTC, **columns):
    schedule, found, earliest = Schedule(1, "s", **{"active_start_date": 20270301} | columns), [], at(since)
    while len(found) < number and (start := schedule.next_start(earliest, zone)):
        found.append(f"{start.astimezone(zone):%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00"))
        earliest = start + timedelta(seconds=1)
    return found


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"freq_type": 1, "active_start_time": 93000}, ["03-01 09:30"]),
        ({"freq_type": 64}, []),
        ({"freq_type": 128}, []),
        ({"freq_interval": 3}, ["03-01", "03-04", "03-07"]),
        ({"active_end_date": 20270302}, ["03-01", "03-02"]),
        ({"freq_subday_type": 2, "freq_subday_interval": 45}, ["03-01", "03-01 00:00:45", "03-01 00:01:30"]),
        (
            HOURLY | {"active_start_time": 81500, "active_end_time": 91500},
            ["03-01 08:15", "03-01 09:15", "03-02 08:15"],
        ),
        (HOURLY | {"active_start_time": 230000, "active_end_time": 3000}, ["03-01 23:00", "03-02", "03-02 23:00"]),
        ({"freq_type": 8, "freq_interval": 2 | 64, "freq_recurrence_factor": 2}, ["03-01", "03-06", "03-15"]),
        ({"freq_type": 16, "freq_interval": 31, "freq_recurrence_factor": 1}, ["03-31", "05-31", "07-31"]),
        (
            {"freq_type": 32, "freq_interval": 3, "freq_relative_interval": 2, "freq_recurrence_factor": 3},
            ["03-09", "06-08", "09-14"],
        ),
        (
            {"freq_type": 32, "freq_interval": 9, "freq_relative_interval": 16, "freq_recurrence_factor": 2},
            ["03-31", "05-31", "07-30"],
        ),
        (
            {"freq_type": 32, "freq_interval": 10, "freq_relative_interval": 1, "freq_recurrence_factor": 1},
            ["03-06", "04-03", "05-01"],
        ),
    ],
)
def test_each_type(columns, expected):
    assert starts(3, **columns) == expected


def test_a_start_in_the_missing_hour_comes_as_it_ends():
    zone = parse_zone("America/New_York")
    assert starts(2, "2027-03-14", zone, active_start_time=23000) == ["03-14 03:00", "03-15 02:30"]
    assert starts(3, "2027-03-14 06:00", zone, **HOURLY) == ["03-14 01:00", "03-14 03:00", "03-14 04:00"]


def test_the_repeated_hour_has_no_second_start():
    assert starts(3, "2027-11-07 04:00", parse_zone("America/New_York"), **HOURLY) == [
        "11-07",
        "11-07 01:00",
        "11-07 02:00",
    ]
