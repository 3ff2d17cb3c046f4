"""One entry of a window, such as `Mon-Wed 08:00-17:00, 20:00-02:00`."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from jobguard.model.text import fold_value, suggestion
from jobguard.model.times import DATE, DAY, TIME, parse_date, parse_time

Span = tuple[int, int]
"""Seconds after midnight: the first that is inside, and the first that is not."""
DayTest = Callable[[date], bool]

WHOLE_DAY = 86400
_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"weekdays": range(5), "weekends": range(5, 7), "daily": range(7), "everyday": range(7)}
_TO = r"(?: ?- ?| ?\.\. ?| to | through | thru )"
_TOKEN = re.compile(
    rf"(?P<first_date>{DATE})(?:{_TO}(?P<last_date>{DATE}))?"
    r"|(?P<edge>first|last) ?(?:(?P<edge_days>\d{1,3}) ?)?days?\b(?: of (?:the |each |every )?month)?"
    rf"|(?:from )?(?P<opens>{TIME})(?: ?- ?| ?to ?)(?P<closes>{TIME})(?!\d)"
    r"|(?P<gap>[ ,;/&:]+|and\b)"
    rf"|(?P<first_day>every day|[a-z]+)\.?(?:{_TO}(?P<last_day>[a-z]+)\.?)?"
)


class _Range(NamedTuple):
    opens: int
    closes: int
    ends_with_day: bool

    def span(self, *, last_minute: bool) -> Span:
        """Past `WHOLE_DAY` where the range runs into the next day."""
        closes = self.closes + (WHOLE_DAY if self.closes < self.opens else 0)
        if last_minute and not self.ends_with_day:
            closes += 60 - closes % 60
        return self.opens, closes


class Hours:
    """Days, time ranges, or both. A range that passes midnight belongs to the day it starts on."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._groups: list[tuple[list[DayTest], list[_Range]]] = []
        tokens = list(_tokens(fold_value(text)))
        if not tokens:
            raise ValueError("is empty; give days, time ranges or both")
        # Whichever comes first opens each group: "Mon 8am-5pm, Tue 9am-1pm", or "8am-5pm Mon-Fri".
        leads = isinstance(tokens[0], _Range)
        previous = not leads
        for token in tokens:
            is_range = isinstance(token, _Range)
            if is_range == leads and previous != leads:
                self._groups.append(([], []))
            days, ranges = self._groups[-1]
            if isinstance(token, _Range):
                ranges.append(token)
            else:
                days.append(token)
            previous = is_range
        if len(self._groups) > 1 and not all(self._groups[-1]):
            raise ValueError("mixes days and times unclearly; make each group of days its own entry")

    def spans(self, day: date, *, last_minute: bool) -> Iterator[Span]:
        """The parts of `day` that this entry covers, with or without each range's last minute."""
        for days, ranges in self._groups:
            spans = [each.span(last_minute=last_minute) for each in ranges] or [(0, WHOLE_DAY)]
            if not days or any(test(day) for test in days):
                yield from ((opens, min(closes, WHOLE_DAY)) for opens, closes in spans)
            if not days or any(test(day - DAY) for test in days):
                yield from ((0, closes - WHOLE_DAY) for _, closes in spans if closes > WHOLE_DAY)

    def __str__(self) -> str:
        return self.text


def _tokens(text: str) -> Iterator[DayTest | _Range]:
    position = 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if not found:
            raise ValueError(
                f"cannot be read from '{text[position:][:30]}' on; "
                "write days and time ranges such as 'Mon-Fri 08:00-17:00' or '2027-12-24'"
            )
        position = found.end()
        if found["first_date"]:
            yield _dates(found["first_date"], found["last_date"] or found["first_date"])
        elif found["edge"]:
            yield _month_edge(found["edge"], int(found["edge_days"] or 1))
        elif found["opens"]:
            yield _range(found["opens"], found["closes"])
        elif found["first_day"]:
            yield _weekdays(found["first_day"].replace(" ", ""), found["last_day"])


def _dates(first_text: str, last_text: str) -> DayTest:
    first, last = parse_date(first_text), parse_date(last_text)
    if last < first:
        raise ValueError(f"ends on {last}, before it starts on {first}")
    return lambda day: first <= day <= last


def _month_edge(edge: str, days: int) -> DayTest:
    if not 1 <= days <= 31:
        raise ValueError(f"asks for {days} days of a month")
    if edge == "first":
        return lambda day: day.day <= days
    return lambda day: (day + timedelta(days)).month != day.month


def _weekdays(first: str, last: str | None) -> DayTest:
    group = _GROUPS.get(first) or _GROUPS.get(first + "s")
    if group and not last:
        chosen = set(group)
    else:
        start = _weekday(first)
        chosen = {(start + step) % 7 for step in range((_weekday(last or first) - start) % 7 + 1)}
    return lambda day: day.weekday() in chosen


def _weekday(word: str) -> int:
    for number, name in enumerate(_NAMES):
        if len(word) >= 3 and name.startswith(word.removesuffix("s")):
            return number
    if word in ("first", "second", "third", "fourth", "last"):
        raise ValueError("names a weekday of the month; use a cron entry such as '* * * * tue#1'")
    raise ValueError(f"has '{word}', which is not a day" + suggestion(word, [*_NAMES, *_GROUPS]))


def _range(opens_text: str, closes_text: str) -> _Range:
    opens, closes = parse_time(opens_text), parse_time(closes_text)
    # Beside am or pm, 1:00 is read as 24-hour only if the other half of the day would give a longer range.
    for one, other in ((opens_text, closes_text), (closes_text, opens_text)):
        unclear = re.search(r"[ap]\.? ?m", other) and re.fullmatch(r"(?:[1-9]|1[0-2]) ?:[ :\d]+", one)
        if unclear and (closes - opens) % WHOLE_DAY > WHOLE_DAY // 2:
            raise ValueError(f"does not say whether {one} is am or pm")
    if opens == WHOLE_DAY:
        raise ValueError("starts a range at 24:00; a day starts at 00:00")
    if opens == closes:
        raise ValueError("has a range that ends as it starts; a whole day is 00:00-24:00")
    return _Range(opens, closes, closes == WHOLE_DAY)
