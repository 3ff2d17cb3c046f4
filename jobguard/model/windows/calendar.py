"""Allow and deny entries combined into the times that are open.

A set of seconds of a day is a number whose lowest bit is 00:00:00, so combining entries costs the same
however finely they cut the day.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol

from jobguard.model.times import DAY, SECOND, WHOLE_DAY, next_clock_change, wall
from jobguard.model.windows.days import Days, Month, bit_of, month_of

LOOK_AHEAD = timedelta(days=400)
_LONGEST_CLOCK_CHANGE = 2 * 3600
_EVERY_SECOND = (1 << WHOLE_DAY) - 1

Span = tuple[int, int]
"""Seconds after midnight: the first that is inside, and the first that is not."""
Stretch = tuple[datetime, datetime]


class WindowEntry(Protocol):
    def spans(self, day: date, *, last_minute: bool) -> Iterator[Span]: ...


class Part(NamedTuple):
    """The same seconds on each of some days."""

    days: Days
    seconds: int


class PartedEntry:
    """An entry that can give all of itself at once, which spares asking it about each day."""

    def parts(self, *, last_minute: bool) -> Iterator[Part]:
        raise NotImplementedError

    def spans(self, day: date, *, last_minute: bool) -> Iterator[Span]:
        """The parts of `day` that this entry covers, with or without each range's last minute."""
        return _spans_of(_Cover([self], last_minute=last_minute).seconds(day))


class _Cover:
    """The seconds that any of some entries covers."""

    def __init__(self, entries: Sequence[WindowEntry], *, last_minute: bool) -> None:
        parted = [entry for entry in entries if isinstance(entry, PartedEntry)]
        self._parts = [part for entry in parted for part in entry.parts(last_minute=last_minute)]
        self._others = [entry for entry in entries if not isinstance(entry, PartedEntry)]
        self._last_minute = last_minute
        self._month: Month | None = None
        self._by_days: dict[int, int] = {}

    def seconds(self, day: date) -> int:
        month = month_of(day.year, day.month)
        if month is not self._month:
            self._month, self._by_days = month, seconds_by_days(self._parts, month)
        covered = seconds_on(day.day, self._by_days)
        for entry in self._others:
            for opens, closes in entry.spans(day, last_minute=self._last_minute):
                covered |= self._of_span(opens, closes)
        return covered

    def _of_span(self, opens: int, closes: int) -> int:
        return seconds_between(opens, closes)


class _Edges(_Cover):
    """The seconds at which any of some entries begins or ends."""

    def __init__(self, entries: Sequence[WindowEntry]) -> None:
        super().__init__(entries, last_minute=False)
        self._parts = [Part(days, seconds ^ (seconds << 1)) for days, seconds in self._parts]

    def _of_span(self, opens: int, closes: int) -> int:
        return 1 << opens | 1 << closes


class Calendar:
    """Open inside any allow entry (always, if there is none) and outside every deny entry."""

    def __init__(self, allow: Sequence[WindowEntry], deny: Sequence[WindowEntry]) -> None:
        self._allowed = _Cover(allow, last_minute=True) if allow else None
        self._denied = _Cover(deny, last_minute=False)
        self._deny = deny
        self._days: dict[date, list[Span]] = {}
        self._latest = date.min, 0
        self._blackouts: tuple[date, list[tuple[WindowEntry, int]]] = date.min, []

    def is_open(self, moment: datetime, zone: tzinfo) -> bool:
        day, second = _split(moment, zone)
        return bool(self._open_seconds(day) >> second & 1)

    def denied_by(self, moment: datetime, zone: tzinfo) -> WindowEntry | None:
        day, second = _split(moment, zone)
        if self._denied.seconds(day) >> second & 1:
            if day != self._blackouts[0]:
                covers = ((entry, cover.seconds(day)) for entry, cover in self._deny_covers)
                self._blackouts = day, [each for each in covers if each[1]]
            return next(entry for entry, seconds in self._blackouts[1] if seconds >> second & 1)
        return None

    @cached_property
    def _deny_covers(self) -> list[tuple[WindowEntry, _Cover]]:
        return [(entry, _Cover([entry], last_minute=False)) for entry in self._deny]

    def turning_points(self, start: datetime, end: datetime, zone: tzinfo) -> Iterator[datetime]:
        """In order, the times at which it may open or shut, or be shut by another entry."""
        edges_of_deny = _Edges(self._deny)
        for day in _days_between(start, end, zone):
            is_open = self._open_seconds(day)
            edges = (is_open ^ (is_open << 1) | edges_of_deny.seconds(day) | 1) & _EVERY_SECOND
            cuts = [second for first, last in _spans_of(edges) for second in range(first, last)]
            yield from (opens for opens, _ in _stretches(day, list(pairwise([*cuts, WHOLE_DAY])), zone))

    def next_open(self, moment: datetime, zone: tzinfo) -> datetime | None:
        """When it next opens after a closed moment, looking a little over a year ahead."""
        today, second = _split(moment, zone)
        for day in _days_between(moment, moment + LOOK_AHEAD, zone):
            spans = self._open(day)
            if day == today:  # What has passed can come again only as the clocks go back.
                spans = spans[bisect_left(spans, second - _LONGEST_CLOCK_CHANGE, key=lambda span: span[1]) :]
            for opens, _ in _stretches(day, spans, zone) if spans else ():
                if opens > moment:
                    return opens
        return None

    def open_between(self, start: datetime, end: datetime, zone: tzinfo) -> Iterator[Stretch]:
        """The open stretches of every day that the period touches."""
        for day in _days_between(start, end, zone):
            if spans := self._open(day):
                yield from _stretches(day, spans, zone)

    def _open(self, day: date) -> list[Span]:
        if day not in self._days:
            self._days[day] = list(_spans_of(self._open_seconds(day)))
        return self._days[day]

    def _open_seconds(self, day: date) -> int:
        if day != self._latest[0]:  # A sweep asks about one day for every job.
            allowed = self._allowed.seconds(day) if self._allowed else _EVERY_SECOND
            self._latest = day, allowed & ~self._denied.seconds(day)
        return self._latest[1]


def seconds_between(opens: int, closes: int) -> int:
    return ((1 << (closes - opens)) - 1) << opens


def seconds_by_days(parts: Iterable[Part], month: Month) -> dict[int, int]:
    """For each set of the month's days that some parts fall on, the seconds that they cover."""
    found: dict[int, int] = {}
    for part in parts:
        if days := part.days.within(month):
            found[days] = found[days] | part.seconds if days in found else part.seconds
    return found


def seconds_on(day_of_month: int, by_days: dict[int, int]) -> int:
    bit, covered = bit_of(day_of_month), 0
    for days, seconds in by_days.items():
        if days & bit:
            covered |= seconds
    return covered


def _spans_of(seconds: int) -> Iterator[Span]:
    digits = f"0{seconds:b}"[::-1]
    closes = 0
    while (opens := digits.find("1", closes)) >= 0:
        closes = digits.find("0", opens)
        yield opens, closes


def _days_between(start: datetime, end: datetime, zone: tzinfo) -> Iterator[date]:
    first = wall(start, zone).date()
    return (first + timedelta(number) for number in range((wall(end, zone).date() - first).days + 1))


def _split(moment: datetime, zone: tzinfo) -> tuple[date, int]:
    local = moment.astimezone(zone)
    return local.date(), local.hour * 3600 + local.minute * 60 + local.second


def _stretches(day: date, spans: list[Span], zone: tzinfo) -> Iterator[Stretch]:
    """When the wall clock reads within the spans. As clocks change, it skips some readings or shows them twice."""
    midnight = datetime.combine(day, time(), UTC)
    early = datetime.combine(day, time(), zone).utcoffset() or timedelta()
    late = datetime.combine(day + DAY, time(fold=1), zone).utcoffset() or timedelta()
    start, end = midnight - DAY, midnight + 2 * DAY
    periods = [(early, start, end)]
    if early != late and (change := next_clock_change(start, zone, end - start)):
        periods = [(early, start, change), (late, change, end)]
    for offset, since, until in periods:
        for opens, closes in spans:
            first = max(midnight - offset + opens * SECOND, since)
            last = min(midnight - offset + closes * SECOND, until)
            if first < last:
                yield first, last
