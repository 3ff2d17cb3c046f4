"""Dates, instants and time zones.

Instants are aware and in UTC throughout jobguard, so that adding a duration is elapsed time. A naive
datetime is a reading of some wall clock.
"""

import re
from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from jobguard.model.text import fold_name, fold_value, suggestion

SECOND = timedelta(seconds=1)
DAY = timedelta(days=1)
WHOLE_DAY = 86400
"""A day on the wall clock, in seconds."""
_SHORTEST_REPEAT = timedelta(minutes=30)
DATE = r"(?:\d{4} ?- ?\d\d? ?- ?\d\d?|\d{8})(?!\d)"
TIME = r"(?:noon|midnight|\d\d?(?: ?: ?\d\d){0,2}(?: ?[ap]\.? ?m\b\.?)?)"


def parse_date(text: str) -> date:
    """Read text that matches `DATE`: ISO, or msdb's 20271231."""
    parts = text.split("-") if "-" in text else (text[:4], text[4:6], text[6:])
    try:
        day = date(*map(int, parts))
    except ValueError:
        raise ValueError(f"names {text}, which is not a date") from None
    if not 1990 <= day.year <= 9000:
        raise ValueError(f"names {text}, which is outside the years 1990 to 9000")
    return day


def parse_time(text: str) -> int:
    """Read text that matches `TIME` as seconds after midnight; 24:00 is 86,400."""
    if text in ("noon", "midnight"):
        return 43200 if text == "noon" else 0
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    hour, minute, second = [*numbers, 0, 0][:3]
    if "m" in text:
        if not 1 <= hour <= 12:
            raise ValueError(f"has the time '{text}', but am and pm go with hours 1 to 12")
        hour = hour % 12 + (12 if "p" in text else 0)
    elif len(numbers) == 1:
        raise ValueError(f"has the bare number '{text}'; write a time as 08:00 or 8am")
    seconds = hour * 3600 + minute * 60 + second
    if minute > 59 or second > 59 or seconds > WHOLE_DAY:
        raise ValueError(f"has '{text}', which is not a time of day")
    return seconds


def parse_moment(value: object, *, day_ends: bool = True) -> datetime:
    """Read a date and time, naive unless it has an offset. A date alone is when that day ends, or begins."""
    text = fold_value(str(value))
    found = re.fullmatch(rf"({DATE})(?:(?:t|,? )({TIME})(?:\.\d+)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?)?", text)
    if not found:
        raise ValueError("is not a date such as 2027-12-31, 20271231 or 2027-12-31 17:00")
    midnight = datetime.combine(parse_date(found[1]), time())
    moment = midnight + (timedelta(seconds=parse_time(found[2])) if found[2] else DAY * day_ends)
    if offset := found[3]:
        zone = UTC if offset.isalpha() else time.fromisoformat(f"00:00{offset}").tzinfo
        return moment.replace(tzinfo=zone)
    return moment


@cache
def parse_zone(name: str) -> ZoneInfo:
    """Find a time zone by its IANA or Windows name, in any letter case."""
    folded = fold_name(fold_value(name))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    from tzlocal.windows_tz import win_tz

    names = {zone: zone for zone in available_timezones()} | win_tz
    for known, zone in names.items():
        if _same_zone_name(fold_name(known), folded):
            return ZoneInfo(zone)
    raise ValueError("is not an IANA or Windows time zone" + suggestion(name, names))


def _same_zone_name(one: str, other: str) -> bool:
    return one.replace("_/", "/").replace("/_", "/") == other.replace("_/", "/").replace("/_", "/")


def instant(reading: datetime, zone: tzinfo) -> datetime:
    """The instant of a reading of the zone's wall clock, or of an aware datetime."""
    return (reading if reading.tzinfo else datetime.combine(reading, reading.time(), zone)).astimezone(UTC)


def wall(moment: datetime, zone: tzinfo) -> datetime:
    """What the zone's wall clock reads at an instant."""
    local = moment.astimezone(zone)
    return datetime.combine(local, local.time())  # Several times faster than `replace`.


def past_instant(reading: datetime, zone: tzinfo, now: datetime) -> datetime:
    """Like `instant`, but a reading that the clock showed twice is the later one that has happened."""
    first = instant(reading, zone)
    if now - first < _SHORTEST_REPEAT:
        return first
    later = instant(reading.replace(fold=1), zone)
    return later if first < later <= now else first


def next_clock_change(start: datetime, zone: tzinfo, within: timedelta = timedelta(days=400)) -> datetime | None:
    """The first instant after `start` at which the zone has another offset."""
    offset, start = start.astimezone(zone).utcoffset(), start.replace(microsecond=0)

    def has_changed(seconds: int) -> bool:
        return (start + seconds * SECOND).astimezone(zone).utcoffset() != offset

    days = next((days for days in range(1, within.days + 1) if has_changed(days * WHOLE_DAY)), None)
    return start + bisect_left(range(days * WHOLE_DAY), True, key=has_changed) * SECOND if days else None


def is_a_day_from(earlier: datetime | None, now: datetime) -> bool:
    """Whether what was last told then is due to be told again. The clock may have been put back since."""
    return earlier is None or abs(now - earlier) >= DAY


def show(moment: datetime, zone: tzinfo) -> str:
    """An instant for a person to read."""
    text = wall(moment, zone).isoformat(" ", "seconds")
    return text.removesuffix(":00")


@lru_cache(maxsize=64)
def from_msdb(day: int, clock: int = 0) -> datetime:
    """The reading that Agent stores as YYYYMMDD and HHMMSS."""
    return datetime(day // 10000, day // 100 % 100, day % 100, clock // 10000, clock // 100 % 100, clock % 100)


def to_msdb(reading: datetime) -> tuple[int, int]:
    return (
        reading.year * 10000 + reading.month * 100 + reading.day,
        reading.hour * 10000 + reading.minute * 100 + reading.second,
    )


def seconds_of(hhmmss: int) -> int:
    """Agent's HHMMSS, whose hours have no bound, in seconds. A negative one counts as none."""
    hhmmss = max(hhmmss, 0)
    return hhmmss // 10000 * 3600 + hhmmss // 100 % 100 * 60 + hhmmss % 100


def hhmmss_of(seconds: int) -> int:
    return seconds // 3600 * 10000 + seconds // 60 % 60 * 100 + seconds % 60
