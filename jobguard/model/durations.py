"""Lengths of time, as people write them."""

import re
from datetime import timedelta

from jobguard.model.text import fold_value

_UNITS = {
    1: ("s", "sec", "secs", "second", "seconds"),
    60: ("m", "min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    86400: ("d", "day", "days"),
    604800: ("w", "wk", "wks", "week", "weeks"),
}
_SECONDS = {name: seconds for seconds, names in _UNITS.items() for name in names}
_PART = r"(\d{1,12}(?:\.\d{1,9})?) ?-? ?([a-z]+)\.?(?: ?, ?(?:and )?| and | ?)"
LONGEST = timedelta(days=3660)


def parse_duration(value: object) -> timedelta:
    """Read `90m`, `1h 30m`, `2 days` or `03:00:00`. A bare number is refused."""
    if isinstance(value, timedelta):
        return value
    text = fold_value(str(value))
    if clock := re.fullmatch(r"(\d{1,6}) ?: ?([0-5]\d) ?: ?([0-5]\d)", text):
        seconds = float(int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]))
    elif re.fullmatch(r"\d+:\d\d", text):
        raise ValueError("could be hours or minutes; write it as 03:00:00, 3h or 3m")
    elif re.fullmatch(f"(?:{_PART})+", text):
        seconds = sum(float(number) * _unit(unit) for number, unit in re.findall(_PART, text))
    else:
        raise ValueError("is not a duration with units, such as 90m, 3h, 2 days or 03:00:00")
    if seconds > LONGEST.total_seconds():
        raise ValueError("is longer than ten years")
    return timedelta(seconds=seconds)


def _unit(name: str) -> int:
    if name not in _SECONDS:
        raise ValueError(f"has the unit '{name}'; use seconds, minutes, hours, days or weeks")
    return _SECONDS[name]


def format_duration(length: timedelta) -> str:
    """The short form that `parse_duration` reads back: `1h 30m`."""
    left = round(length.total_seconds())
    parts = []
    for seconds in (86400, 3600, 60, 1):
        number, left = divmod(left, seconds)
        if number:
            parts.append(f"{number}{_UNITS[seconds][0]}")
    return " ".join(parts) or "0s"
