"""Window entries: tables of instants, and an independent oracle."""

import random
from datetime import UTC, timedelta

import pytest
from croniter import croniter_range
from opening_hours import OpeningHours

from jobguard.model.times import parse_zone, wall
from jobguard.model.windows.calendar import Calendar
from jobguard.model.windows.cron import Cron
from jobguard.model.windows.ranges import Hours
from tests.support.site import at


def allows(entry, *moments):
    return [Calendar([entry], []).is_open(at(f"2027-{each}"), UTC) for each in moments]


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        (
            "Mon-Wed 08:00-17:00, 20:00-02:00",
            ["03-01 08:00", "03-01 17:00:59", "03-04 02:00"],
            ["03-01 01:00", "03-01 17:01"],
        ),
        ("fri–MON", ["03-05 00:00", "03-08 23:59"], ["03-09 00:00", "03-04 23:59"]),
        ("Mon, Wed 9 a.m. to noon", ["03-03 12:00"], ["03-02 10:00"]),
        ("9:00-5:00pm", ["03-03 09:00", "03-03 17:00"], ["03-03 21:30"]),
        ("2027-12-24…2027-12-25", ["12-25 12:00"], ["12-26 12:00"]),
        ("Tues/Thurs", ["03-02 10:00", "03-04 10:00"], ["03-03 10:00"]),
        ("Monday to Friday: 8am - 5pm", ["03-05 17:00"], ["03-06 10:00"]),
        ("8am-5pm weekdays", ["03-05 17:00"], ["03-06 10:00", "03-05 18:00"]),
        ("Mon 08:00-09:00, Tue 10:00-11:00", ["03-01 08:30", "03-02 10:30"], ["03-01 10:30", "03-02 08:30"]),
        ("Mon 20:00-24:00", ["03-01 23:59:59"], ["03-02 00:00"]),
        ("Mon 20:00-00:00", ["03-02 00:00:30"], ["03-02 00:01"]),
        ("Monday 20:00:00-23:59:59", ["03-01 23:59:59"], ["03-02 00:00"]),
        ("2027-12-24..2027-12-26", ["12-24 00:00", "12-26 23:59"], ["12-27 00:00"]),
        ("2027-12-24 22:00-02:00", ["12-25 01:00"], ["12-24 01:00"]),
        ("20271224", ["12-24 10:00"], ["12-25 10:00"]),
        ("last 3 days", ["02-26 00:00", "03-31 12:00"], ["02-25 23:59", "03-28 12:00", "04-01 00:00"]),
        ("Last Day 22:00-03:00", ["03-01 02:00"], ["02-28 02:00"]),
        ("first day of the month", ["03-01 02:00"], ["03-02 02:00"]),
    ],
)
def test_entries(text, inside, outside):
    assert all(allows(Hours(text), *inside))
    assert not any(allows(Hours(text), *outside))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Mnday", "monday"),
        ("9-5", "bare number"),
        ("1:00-5:00pm", "am or pm"),
        ("08:00-08:00", "ends as it starts"),
        ("08:00-25:00", "not a time"),
        ("13pm-2pm", "1 to 12"),
        ("Mon 08:00", "cannot be read"),
        ("2027-12-26..2027-12-24", "before it starts"),
        ("2027-02-30", "not a date"),
        (" ", "empty"),
        ("Mon 8am-9am Tue", "unclearly"),
    ],
)
def test_bad_entries(text, words):
    with pytest.raises(ValueError, match=words):
        Hours(text)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("*/15 9-9 * * *", ["03-01 09:15:59"], ["03-01 10:15", "03-01 09:16"]),
        ("* * * * sun-sun", ["03-07 10:00"], ["03-01 10:00"]),
        ("* * * * Fri-Sun", ["03-05 10:00", "03-07 10:00"], ["03-01 10:00"]),
        ("* * * * TUE#1", ["03-02 10:00"], ["03-09 10:00", "03-01 23:59"]),
        ("0 2 L * *", ["02-28 02:00"], ["02-27 02:00", "03-01 02:00"]),
        ("0 2 * * L5", ["03-26 02:00"], ["03-19 02:00"]),
        ("0 2 ? * 5L", ["03-26 02:00"], ["03-19 02:00"]),
        ("0 22-2 * jul *", ["07-01 01:00", "07-01 23:00"], ["07-01 12:00", "06-30 23:00"]),
    ],
)
def test_cron(text, inside, outside):
    assert all(allows(Cron(text), *inside))
    assert not any(allows(Cron(text), *outside))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0 30 2 *", "never match"),
        ("0 0 1-7 * tue", "tue#1"),
        ("* * * *", "five fields"),
        ("0 * * * * *", "five fields"),
        ("61 * * * *", "not a cron entry"),
        ("R * * * *", "random"),
    ],
)
def test_bad_cron(text, words):
    with pytest.raises(ValueError, match=words):
        Cron(text)


DAYS = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"]
NAMES = ["Mon", "tuesday", "WED", "Thu", "Friday", "sat", "Sun"]


def random_entry(chance, last_minute):
    first, last = chance.randrange(7), chance.randrange(7)
    opens, closes = chance.sample(range(0, 1440, 30), 2)

    def clock(minutes):
        return f"{minutes // 60:02}:{minutes % 60:02}"

    days = [DAYS[(first + step) % 7] for step in range((last - first) % 7 + 1)]
    oracle = OpeningHours(f"{','.join(days)} {clock(opens)}-{clock(closes + last_minute)}")
    return Hours(f"{NAMES[first]}-{NAMES[last]} {clock(opens)}-{clock(closes)}"), oracle


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("America/New_York", "03-14"),
        ("America/New_York", "11-07"),
        ("Europe/Berlin", "10-31"),
        ("Australia/Lord_Howe", "10-03"),
    ],
)
def test_windows_agree_with_opening_hours_across_clock_changes(zone, change):
    chance, zone = random.Random(zone + change), parse_zone(zone)
    for _ in range(60):
        allow = [random_entry(chance, 1) for _ in range(chance.randint(0, 3))]
        deny = [random_entry(chance, 0) for _ in range(chance.randint(0, 2))]
        calendar = Calendar([ours for ours, _ in allow], [ours for ours, _ in deny])
        for _ in range(150):
            moment = at(f"2027-{change}") + timedelta(
                minutes=30 * chance.randint(-100, 150) + chance.choice([-1, 0, 1])
            )
            allowed, denied = (any(oracle.is_open(wall(moment, zone)) for _, oracle in each) for each in (allow, deny))
            assert calendar.is_open(moment, zone) == ((allowed or not allow) and not denied), (moment, allow, deny)


@pytest.mark.parametrize(
    "days",
    ["L * *", "1,L feb *", "25-5 * *", "15W * *", "1W * *", "31W * *", "* * 1#5", "* */3 1#1,3#2", "* * L0", "* * 6-7"],
)
def test_cron_days_agree_with_croniter(days):
    calendar = Calendar([Cron(f"0 0 {days}")], [])
    start, end = at("2027-01-01"), at("2029-12-31")
    expected = list(croniter_range(start, end, f"0 0 {days}"))
    assert [opens for opens, _ in calendar.open_between(start, end, UTC)] == expected


def test_looking_ahead_does_not_search_with_croniter(monkeypatch):
    calendar = Calendar([Cron("*/2 * * * *")], [Cron("* * * * *")])
    monkeypatch.delattr("croniter.croniter")
    assert calendar.next_open(at("2027-03-01"), UTC) is None


@pytest.mark.parametrize(
    ("text", "day", "stretches"),
    [
        ("02:00-02:29", "03-14", []),
        ("02:30-03:29", "03-14", [("07:00", "07:30")]),
        ("01:00-01:29", "11-07", [("05:00", "05:30"), ("06:00", "06:30")]),
    ],
)
def test_open_stretches_follow_the_clock_as_it_changes(text, day, stretches):
    noon = at(f"2027-{day} 17:00")
    found = Calendar([Hours(text)], []).open_between(noon, noon, parse_zone("America/New_York"))
    assert [(f"{opens:%H:%M}", f"{closes:%H:%M}") for opens, closes in found] == stretches


def test_a_plugin_can_bring_an_entry_of_its_own():
    class Lunch:
        def spans(self, day, *, last_minute):
            yield 12 * 3600, 13 * 3600

    lunch = Lunch()
    calendar = Calendar([Hours("09:00-17:00")], [Hours("Sun"), lunch])
    assert calendar.denied_by(at("2027-03-01 12:30"), UTC) is lunch
    assert calendar.next_open(at("2027-03-01 12:30"), UTC) == at("2027-03-01 13:00")
