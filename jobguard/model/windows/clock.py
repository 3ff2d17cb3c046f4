"""Times of day and ranges of them, and the rules for when a range is unclear."""

import re
from typing import NamedTuple

from jobguard.model.times import WHOLE_DAY, parse_time

_HALF_DAY = WHOLE_DAY // 2
_ONE_PM = 13 * 3600
_LAST_MINUTE = WHOLE_DAY - 60
_WORDS = {"noon": _HALF_DAY, "midday": _HALF_DAY, "midnight": 0}


class Clock(NamedTuple):
    """A time of day as it was written."""

    text: str
    seconds: int
    hour: str = ""
    """The digits of the hour. Empty for a word."""
    has_am_or_pm: bool = False

    @property
    def is_unpadded(self) -> bool:
        return len(self.hour) == 1 and not self.has_am_or_pm

    @property
    def could_be_either_half(self) -> bool:
        return not self.has_am_or_pm and self.hour[:1] not in ("", "0") and int(self.hour) <= 12


def read_clock(text: str) -> Clock:
    """Read `08:00`, `8:00:00`, `0800`, `8.30am` or `noon`."""
    compact = text.replace(" ", "")
    word = compact.removeprefix("12").removeprefix(":00")
    if word in _WORDS:
        return Clock(text, _WORDS[word])
    found = re.fullmatch(r"(\d\d??)(?:[:.]?(\d\d)(?::(\d\d)(?:\.\d+)?)?)?(?:([ap])(?:\.?m)?)?", compact)
    if not found:
        raise ValueError(f"has '{text:.30}', which is not a time of day; write 08:00 or 8am, and a date as 2027-12-24")
    hour, minute, second, half = found.groups("")
    plain = ":".join(filter(None, (hour, minute, second))) + (f"{half}m" if half else "")
    return Clock(text, parse_time(plain), hour, bool(half))


class TimeRange(NamedTuple):
    """Seconds after the midnight that begins its first day, which may be days before it closes."""

    opens: int
    closes: int
    ends_with_day: bool = False
    """Whether it was written to end at 24:00, so that it has no last minute to include."""

    @property
    def ends_at_2359(self) -> bool:
        return self.closes % WHOLE_DAY >= _LAST_MINUTE

    def end(self, *, last_minute: bool) -> int:
        """The first second that is outside it."""
        if self.ends_at_2359 or (last_minute and not self.ends_with_day):
            return self.closes - self.closes % 60 + 60
        return self.closes


ALL_DAY = TimeRange(0, WHOLE_DAY, ends_with_day=True)
START_OF_DAY = Clock("00:00", 0)
END_OF_DAY = Clock("24:00", WHOLE_DAY)


def time_range(opens: Clock, closes: Clock) -> TimeRange:
    """From one time of day to the next time that the clock shows another."""
    refuse_if_unclear(opens, closes)
    if opens.seconds == WHOLE_DAY:
        raise ValueError("starts a range at 24:00; a day starts at 00:00")
    if opens.seconds == closes.seconds:
        raise ValueError("has a range that ends as it starts; a whole day is 00:00-24:00")
    return range_over(opens, closes, days=1 if closes.seconds < opens.seconds else 0)


def open_ended(opens: Clock, closes: Clock) -> TimeRange:
    """`after 10pm` lasts until the day ends, and `before 5am` from when it starts."""
    if opens.text.endswith("midnight") or closes.text.endswith("midnight") or opens.seconds == closes.seconds:
        raise ValueError("has a range with midnight as its only end; give both ends, as in 00:00-05:00")
    return TimeRange(opens.seconds, closes.seconds, closes.seconds == END_OF_DAY.seconds)


def range_over(opens: Clock, closes: Clock, days: int) -> TimeRange:
    """From a time of day to another, so many days later."""
    return TimeRange(opens.seconds, days * WHOLE_DAY + closes.seconds, closes.seconds == WHOLE_DAY)


def refuse_if_unclear(opens: Clock, closes: Clock) -> None:
    # Beside am or pm, 1:00 is read as 24-hour only if the other half of the day would give a longer range.
    is_long = (closes.seconds - opens.seconds) % WHOLE_DAY > _HALF_DAY
    for one, other in ((opens, closes), (closes, opens)):
        if is_long and other.has_am_or_pm and one.could_be_either_half:
            raise ValueError(f"does not say whether {one.text} is am or pm")
    passes_midnight = 0 < closes.seconds < opens.seconds
    if passes_midnight and not opens.has_am_or_pm and opens.seconds < _ONE_PM and closes.is_unpadded:
        morning, afternoon = _written(closes.seconds), _written(closes.seconds + _HALF_DAY)
        raise ValueError(
            f"is unclear: it does not say whether {closes.text} is am or pm; "
            f"write {afternoon} for the afternoon or evening, or {morning} to pass midnight"
        )


def _written(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
