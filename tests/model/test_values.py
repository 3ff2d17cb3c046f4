"""Durations, dates and time zones as people type them."""

import contextlib
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from jobguard.model.durations import format_duration, parse_duration
from jobguard.model.text import fold, matches
from jobguard.model.times import parse_moment, parse_zone, past_instant, seconds_of
from jobguard.model.windows.cron import Cron
from jobguard.model.windows.ranges import Hours
from tests.support.site import FULL, at


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90m", 5400),
        ("3h", 10800),
        ("2 days", 172800),
        ("03:00:00", 10800),
        (" 1H 30 Min ", 5400),
        ("1.5h", 5400),
        ("1 hour, 30 minutes", 5400),
        ("1h30m", 5400),
        ("100:00:00", 360000),
        ("3\u00a0hrs.", 10800),
        ("1 week", 604800),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds) == parse_duration(format_duration(parse_duration(text)))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (500, "with units"),
        ("500", "with units"),
        ("03:00", "hours or minutes"),
        ("2 months", "unit 'months'"),
        ("-3h", "with units"),
        ("1,5h", "with units"),
        ("1h 30", "with units"),
        ("99999 weeks", "ten years"),
        ("", "with units"),
    ],
)
def test_unclear_durations_are_refused(value, words):
    with pytest.raises(ValueError, match=words):
        parse_duration(value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (20271231, datetime(2028, 1, 1)),
        ("2027-12-31", datetime(2028, 1, 1)),
        ("2027–12–31  5:30 PM", datetime(2027, 12, 31, 17, 30)),
        ("2027-12-31T17:00:00", datetime(2027, 12, 31, 17)),
        ("20271231 17:00Z", datetime(2027, 12, 31, 17, tzinfo=UTC)),
        ("2027-12-31T17:00:00-05:00", datetime(2027, 12, 31, 17, tzinfo=timezone(timedelta(hours=-5)))),
    ],
)
def test_dates(value, expected):
    assert parse_moment(value) == expected


@pytest.mark.parametrize(
    "value", [1830211200, "01/02/2027", "2027-02-30", 20271301, "2027-12-31 25:00", "2027-12-31 17"]
)
def test_timestamps_and_ambiguous_dates_are_refused(value):
    with pytest.raises(ValueError, match=r"date|time"):
        parse_moment(value)


@pytest.mark.parametrize(
    "name", ["America/New_York", "america/new york", "Eastern Standard Time", " eastern  standard time"]
)
def test_zones(name):
    assert at("2027-07-01 12:00").astimezone(parse_zone(name)).hour == 8


def test_a_mistyped_zone_gets_the_nearest():
    with pytest.raises(ValueError, match="Europe/Paris"):
        parse_zone("Europe/Pariss")


def test_a_reading_in_the_repeated_hour_is_the_latest_that_has_happened():
    reading, zone = datetime(2027, 11, 7, 1, 30), parse_zone("America/New_York")
    assert past_instant(reading, zone, at("2027-11-07 05:30:02")) == at("2027-11-07 05:30")
    assert past_instant(reading, zone, at("2027-11-07 06:30:02")) == at("2027-11-07 06:30")


def test_agents_durations_have_unbounded_hours_and_may_be_negative():
    assert (seconds_of(1000000), seconds_of(-954437)) == (360000, 0)


def test_only_star_and_question_mark_are_wildcards():
    assert matches(fold("ETL [prod] ?*"), fold("etl [PROD] 1"))
    assert not matches("etl [prod]", "etl p")
    assert not matches("a_b%", "axbc")
    assert not matches("*a" * 60 + "b", "a" * 127 + "bc")


PIECES = [
    *"0123456789 ,-–:/.*#?lLtTzZ+\u00a0٣é",
    "..",
    "am",
    "pm",
    " to ",
    "mon",
    "fri",
    "sun",
    "last",
    "first",
    "days",
    "h",
    "m",
    "24:00",
    "2027-12-24",
    "20270229",
    "9999-12-31",
    "08:00-17:00",
    "* * ",
    "99999999999999999999",
    "noon",
    "weekends",
    "l5",
    "w",
]


@pytest.mark.parametrize("parse", [parse_duration, parse_moment, Hours, Cron])
def test_any_text_gives_a_value_or_a_refusal(parse):
    """The parsers raise nothing but ValueError, and what they accept can be used."""
    chance, accepted = random.Random(1), 0
    for _ in range(200_000 if FULL else 10_000):
        words = ["".join(chance.choices(PIECES, k=chance.randint(1, 5))) for _ in range(5)]
        text = " ".join(chance.choice(["*", "*", "*", word]) for word in words) if parse is Cron else words[0]
        value = None
        with contextlib.suppress(ValueError):
            value = parse(text)
        accepted += value is not None
        if hasattr(value, "spans"):
            assert all(0 <= a < b <= 86400 for a, b in value.spans(datetime(2027, 12, 24).date(), last_minute=True))
    assert accepted


@pytest.mark.parametrize("parse", [parse_duration, parse_moment, Hours, Cron, parse_zone])
@pytest.mark.parametrize(
    "text", ["1h" * 999 + "!", "1 " * 999 + "!", "a" * 1999 + "!", "1h, " * 499 + "!", "8" * 1_000_000], ids=len
)
def test_long_nonsense_is_refused(parse, text):
    with pytest.raises(ValueError, match=r"."):
        parse(text)
