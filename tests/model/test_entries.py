"""Window entries as people type them. 1 March 2027 is a Monday."""

import contextlib
import random
import re
from datetime import UTC, date

import pytest

from jobguard.model.windows.calendar import Calendar
from jobguard.model.windows.holiday import Holidays
from jobguard.model.windows.openings import next_openings
from jobguard.model.windows.ranges import Hours
from jobguard.model.windows.reread import changed_meaning
from tests.support.site import at

HOLIDAYS = Holidays("2027-03-02", "2027-03-31")


def cases(table):
    """Each spelling, with what it should come to. Spellings of one meaning are divided by bars."""
    return [(text.strip(), wanted) for wanted, texts in table.items() for text in texts.split("|")]


def days_in_march(text):
    entry = Hours(text, HOLIDAYS)
    return tuple(day for day in range(1, 32) if list(entry.spans(date(2027, 3, day), last_minute=False)))


def first_blackouts(text, most):
    """What a deny entry shuts from noon on Thursday 4 March, as days of the month and times."""
    calendar = Calendar([], [Hours(text, HOLIDAYS)])
    openings = next_openings(lambda start, end: calendar.open_between(start, end, UTC), at("2027-03-04 12:00"), 9)
    ends = [f"{each.opens:%d %H:%M}" for each in openings[1:]]
    return ", ".join(f"{each.closes:%d %H:%M}-{end}" for each, end in zip(openings[:most], ends, strict=False))


WEEKDAYS = tuple(day for day in range(1, 32) if day % 7 not in (6, 0))
DAYS = {
    WEEKDAYS: """Mon..Fri | monday:friday | Mon : Fri | every weekday | on weekdays | week days | M-F | Mo–Fr
        | from Monday until Friday | between Mon and Fri | Mondays through Fridays | Mon.-Fri. | Mon…Fri
        | Mon-Fri 2027-03-01..2027-03-31 | 2027-03-01 to 2027-03-31 weekdays""",
    (1, 3, 8, 10, 15, 17, 22, 24, 29, 31): "Mon Wed | Mon/Wed | Mon & Wed | every Monday and every Wednesday",
    (1, 3, 5): "mon:wed:fri first 7 days | Mon, Wed, and Fri in the first 7 days of the month",
    (9,): """second Tuesday | 2nd Tue | the Second Tuesday of the month | on the 2nd tues. of each month
        | second Tuesdays | every second Tuesday of the month | 2nd Tue of every month | 9th of the month""",
    (2, 16): "first and third Tuesday | 1st/3rd Tue | 1st, 3rd Tuesdays | first Tuesday third Tuesday",
    (29,): "fifth Monday | 5th Mon | last Monday | Monday last 7 days",
    (19,): "second to last Friday | 2nd last Fri | second-to-last Friday",
    (13,): """Saturday after second Tuesday | the Sat after the 2nd Tue of the month
        | first Saturday following the second Tuesday""",
    (16,): "Tuesday after second Tuesday",
    (13, 14): "Sat/Sun after second Tuesday | Saturday and Sunday after 2nd Tue | weekend after second Tuesday",
    (6, 7): "Sat/Sun first 7 days | Sat, Sun first 7 days | first seven days Sat Sun | weekends first 7 days",
    (3,): "2nd business day | second working day of the month | Wed second business-day",
    (29, 30): "last 2 business days | the last two business days of each month",
    (1, 30): "first and last business day | first business day, last business day",
    (31,): "last weekday of the month | lastday | daily last day",
    (1, 3, 4, 5): "business days first 7 days | 1st-4th business day",
    (2, 31): "holidays | public holidays | weekdays holidays",
    (2, 6, 7, 13, 14, 20, 21, 27, 28, 31): "weekends and holidays | weekends/holidays | holidays, Sat, Sun",
    (5,): "Fri 2027-03-05 | 2027-03-05 Friday | Fri: 20270305 | Thu/Fri 2027-03-05",
    (5, 6): """Fri 2027-03-05, Sat 2027-03-06 | Fri 2027-03-05 Sat 2027-03-06 | Fri 2027-03-05, 2027-03-06
        | Fri 2027-03-05 - Sat 2027-03-06 | 2027-03-05 Fri - 2027-03-06 Sat | between 2027-03-05 and 2027-03-06""",
    (5, 6, 7): "2027-03-05:2027-03-07",
    (5, 12): "Fri 2027-03-05..2027-03-18",
    (
        5,
        6,
        7,
        13,
        14,
        20,
        21,
        27,
        28,
    ): "weekends, 2027-03-05 | weekends, Fri 2027-03-05 | weekends, Friday first 7 days",
    (7, 31): "Sunday first 7 days, last day | first Sunday and last day",
    (26,): "Friday before last Saturday",
}


@pytest.mark.parametrize(("text", "days"), cases(DAYS))
def test_days(text, days):
    assert days_in_march(text) == days


TIMES = {
    "05 18:00-08 06:00, 12 18:00-15 06:00": """Fri 18:00 - Mon 06:00 | Friday 6pm to Monday 6am | Fri 1800-Mon 0600
        | fri:18:00-mon:06:00 | from Friday at 6 p.m. until Monday at 6 a.m. | between Fri 6pm and Mon 6am
        | 6pm Friday to 6am Monday | from 6pm on Friday till 6am on Monday | after Fri 6pm and before Mon 6am
        | Fri from 18:00 through Mon 6:00 | Friday, 18:00 — Monday, 06:00 | every Fri 18:00..Mon 06:00""",
    "05 20:00-08 07:00": """2027-03-05 20:00 to 2027-03-08 07:00 | 2027-03-05T20:00 - 2027-03-08T07:00
        | Fri 2027-03-05 20:00 - Mon 2027-03-08 07:00 | Friday, 2027-03-05 8pm to Monday, 2027-03-08 7am
        | 20270305 2000-20270308 0700 | 2027-03-05 20:00 - Mon 07:00 | 2027-03-05T20:00:00..2027-03-08T07:00:00
        | from Friday, 2027-03-05 20:00 until 2027-03-08 07:00 | between 2027-03-05 20:00 and 2027-03-08 07:00""",
    "05 20:00-05 22:00": "2027-03-05 20:00 - 2027-03-05 22:00 | 2027-03-05T20:00-22:00",
    "05 20:00-06 00:00": "Fri 2027-03-05 20:00-24:00",
    "05 08:00-05 17:00, 12 08:00-12 17:00": """Fri 08:00 - Fri 17:00 | Friday: 8am-5pm | Friday - 8am-5pm
        | Fri 800-1700
        | Fri between 8am and 5pm | 8a-5p on Fridays | Fri after 8am, before 5pm | Fri before 5pm and after 8am
        | Friday 8:00-17:00 | Friday 08:00:00.000-17:00:00.000 | Fri 8.00-17.00 | Fri from 8am till 5pm""",
    "04 18:00-11 06:00": "2027-03-04 18:00 - Thu 06:00",
    "04 18:00-11 06:00, 11 18:00-18 06:00": "Thu 18:00 - Thu 06:00",
    "04 22:00-05 05:00, 05 22:00-06 05:00": """2200-0500 | after 10pm and before 5am | before 5am or after 10pm
        | before 5am and after 10pm | 22:00-5:00 | 10pm until 5am | 22:00-23:59, 00:00-05:00""",
    "04 22:00-05 00:00, 05 22:00-06 00:00": """after 10pm | from 22:00 | 22:00-23:59 | 10pm-11:59pm | 2200-2359
        | 22:00:00-23:59:00 | 22:00:00-23:59:59 | 10pm to 12 midnight | 2200-2400""",
    "05 00:00-05 05:00, 06 00:00-06 05:00": "before 5am | until 05:00 | midnight-5:00",
    "05 18:00-08 00:00, 12 18:00-15 00:00": "Fri 18:00 - Sun 23:59 | Fri 6pm to Sunday midnight | Fri 1800 - Sun 2400",
    "05 18:00-06 06:00, 08 22:00-09 02:00": """Fri 18:00 - Sat 06:00, Mon 22:00 - Tue 02:00
        | Fri 18:00 - Sat 06:00 Mon 22:00 - Tue 02:00 | Mon 22:00-02:00 and Fri 18:00 - Sat 06:00""",
    "05 09:00-06 06:00, 12 09:00-13 06:00": "Fri 9:00-06:00 | Fri 9am-6am | Fri 9:00 - Sat 6:00",
    "05 12:00-06 00:00, 12 12:00-13 00:00": "Fri 20:00-24:00 noon-midnight | Fri 12 noon-0:00",
    "05 13:00-06 06:00, 12 13:00-13 06:00": "Fri 13:00-6:00",
    "05 12:00-06 10:00, 12 12:00-13 10:00": "Fri 12:00-10:00",
    "04 22:00-05 00:00, 05 22:00-06 05:00": "after 10pm weekdays, before 5am weekends",
    "05 18:00-07 00:00, 12 18:00-14 00:00": "Fri after 6pm, Sat all day",
    "13 22:00-14 04:00, 17 22:00-18 04:00": "Saturday after second Tuesday 22:00 - Sunday 04:00",
}


@pytest.mark.parametrize(("text", "blackouts"), cases(TIMES))
def test_times(text, blackouts):
    assert first_blackouts(text, 2) == blackouts


REFUSALS = {
    "write 18:00": "9:00-6:00 | Mon-Fri 09:00:00-6:00:00 | 900-600 | noon-6:00 | after 9:00 and before 6:00",
    "am or pm": "12:59-1:00 | 9am-5:00 | Fri 9:00 - Fri 6:00 | before 9:00 and after 5:00",
    "which is a Friday": """Thu 2027-03-05 20:00-24:00 | 2027-03-05 Thu | Thu 2027-03-05 20:00 - Mon 2027-03-08 07:00
        | 2027-03-04 20:00 to Sat, 2027-03-05 07:00""",
    "none can be": """Saturday business days | second Tuesday first 3 days | business days holidays
        | first day last Friday
        | weekends 2027-03-01..2027-03-05 | first business day last 3 days | business days 2027-03-02""",
    "before it starts": "2027-03-08 07:00 to 2027-03-05 20:00 | 2027-03-05 20:00 - 2027-03-05 07:00",
    "ends as it starts": "Mon 08:00 - Mon 08:00",
    "a time at each end": "Fri 18:00 - Mon | Fri - Mon 06:00 | Mon 08:00",
    "one weekday or date": "Mon-Fri 18:00 - Sat 06:00 | Sat/Sun 22:00 - Mon 06:00 | last day 18:00 - Mon 06:00",
    "a date at both ends": "Fri 18:00 - 2027-03-08 06:00",
    "against a span": "Fri 18:00 - Mon 06:00 first 7 days",
    "which midnight": "Sat midnight to Mon 6am",
    "give both": "from 2027-03-05 | after 2027-03-05 | until 2027-03-05 | after midnight | from Monday 9am-5pm",
    "more than 5": "6th Tuesday",
    "second tuesday of the month": "every second Tuesday",
    "'last sunday' or 'every sunday'": "last Saturday and Sunday",
    "put a slash": "Mon-Wed, Fri first 7 days",
    "which weekend": "last weekend",
    "out of place": "weekdays after second Tuesday | Monday after first 7 days",
    "under deny": "weekdays except holidays",
    "timezone setting": "9am-5pm EST | 2027-03-05T20:00Z - 2027-03-08T07:00Z",
    "cannot count weeks": "every other Tuesday",
    "allow_cron": "0 2 * * 1-5",
    "2027-12-24": "12/24/2027 | Dec 24 | 24.12.2027 | 24th December",
    "did you mean 'second'": "secnd Tuesday",
    "did you mean 'tuesday'": "second Tusday",
    "did you mean 'business'": "last buisness day",
}


@pytest.mark.parametrize(("text", "words"), cases(REFUSALS))
def test_refusals(text, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        Hours(text, HOLIDAYS)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Monday after last Friday 2027-05-01..2027-05-20", "2027-05-03"),
        ("Saturday after last Friday first 7 days", "2027-05-01"),
        ("fifth Friday", "2027-04-30"),
        ("Sunday first day", "2027-08-01"),
        ("Friday 13th of the month", "2027-08-13"),
    ],
)
def test_days_that_only_some_months_have(text, first):
    assert Calendar([Hours(text)], []).next_open(at("2027-03-04"), UTC) == at(first)


def test_an_allow_span_includes_its_last_minute():
    calendar = Calendar([Hours("Fri 18:00 - Mon 06:00")], [])
    assert calendar.is_open(at("2027-03-08 06:00:59"), UTC)
    assert not calendar.is_open(at("2027-03-08 06:01"), UTC)


def test_a_span_may_last_for_years():
    calendar = Calendar([], [Hours("2025-01-01 20:00 to 2027-12-08 07:00")])
    assert calendar.next_open(at("2027-03-04"), UTC) == at("2027-12-08 07:00")


def test_any_run_of_words_gives_a_value_or_a_refusal():
    words = re.findall(r"[\w:-]+|\S", " ".join([*DAYS.values(), *TIMES.values(), *REFUSALS.values()]).replace("|", ""))
    chance, accepted = random.Random(1), 0
    for _ in range(4000):
        start = chance.randrange(len(words))
        chosen = words[start : start + chance.randint(1, 7)]
        chosen.insert(chance.randint(0, len(chosen)), chance.choice(words))
        entry = None
        with contextlib.suppress(ValueError):
            entry = Hours(" ".join(chosen), HOLIDAYS)
        if entry:
            accepted += 1
            assert all(0 <= a < b <= 86400 for a, b in entry.spans(date(2027, 3, 5), last_minute=True))
    assert accepted > 200


BOTH, RANGE = "now means the days that are both", "now means the whole range of days, not just its two ends"
DAY_END = "now lasts to the end of the day"
CHANGES = {
    (BOTH, BOTH): "Fri 2027-03-05 20:00-24:00 | Sunday first 7 days of the month | daily last day",
    (RANGE, RANGE): "monday:friday 9am-5pm | 2027-03-01:2027-03-05",
    (None, DAY_END): "22:00-23:59 | Monday 20:00:00-23:59:59 | from 10pm to 11:59 p.m.",
    (BOTH, f"{BOTH}, and {DAY_END}"): "Sun last 7 days 22:00-23:59",
    (None, None): """Mon Wed | weekends, 2027-12-24 | sat:sun | mon:wed:fri | 22:00-24:00 | Fridays, Fri 2027-03-05
        | 22:00-23:59, 23:00-01:00 | 2200-2359 | Fri 18:00 - Sun 23:59 | second Tuesday 22:00-23:59
        | Mon..Fri 22:00-23:59 | business days first 7 days | Sunday in the first 7 days""",
}


@pytest.mark.parametrize(("text", "phrases"), cases(CHANGES))
def test_a_change_of_meaning_is_named_only_for_what_was_accepted_before(text, phrases):
    assert (changed_meaning(Hours(text), deny=False), changed_meaning(Hours(text), deny=True)) == phrases
