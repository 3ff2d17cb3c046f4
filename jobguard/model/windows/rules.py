"""What a window entry comes to: time ranges that start on certain days."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

from jobguard.model.times import WHOLE_DAY
from jobguard.model.windows.calendar import Part, seconds_between
from jobguard.model.windows.clock import ALL_DAY, END_OF_DAY, Clock, TimeRange, range_over, refuse_if_unclear
from jobguard.model.windows.daylist import days_of
from jobguard.model.windows.days import Dates, Days, Shifted
from jobguard.model.windows.holiday import Holidays
from jobguard.model.windows.terms import Term


class Rule(NamedTuple):
    days: Days
    ranges: Sequence[TimeRange]
    terms: Sequence[Term] = ()
    """The days as they were written."""

    def parts(self, *, last_minute: bool) -> Iterator[Part]:
        return parts_of(self.days, [(each.opens, each.end(last_minute=last_minute)) for each in self.ranges])


def parts_of(days: Days, spans: Sequence[tuple[int, int]]) -> Iterator[Part]:
    """Cut spans at each midnight. They count seconds from the start of any of the days."""
    seconds: dict[range, int] = {}
    for opens, closes in spans:
        length, rest = divmod(closes, WHOLE_DAY)
        pieces = [(range(1), opens, min(closes, WHOLE_DAY))]
        if length:
            pieces += [(range(1, length), 0, WHOLE_DAY), (range(length, length + 1), 0, rest)]
        for shifts, start, end in pieces:
            if shifts and start < end:
                seconds[shifts] = seconds.get(shifts, 0) | seconds_between(start, end)
    for shifts, covered in seconds.items():
        yield Part(_shifted(days, shifts), covered)


def _shifted(days: Days, shifts: range) -> Days:
    if shifts == range(1):
        return days
    if isinstance(days, Dates):
        return Dates(days.first + timedelta(shifts[0]), days.last + timedelta(shifts[-1]))
    return Shifted(days, shifts)


def group_rules(items: Sequence[Term | TimeRange], holidays: Holidays) -> Iterator[Rule]:
    """A rule for each run of days and the run of times beside it."""
    runs = [list(run) for _, run in groupby(items, key=type)]
    if len(runs) > 1 and len(runs) % 2:
        raise ValueError(
            "mixes days and times unclearly; make each group of days its own entry, "
            "or write a span with the day first at each end, as 'Fri 18:00 - Mon 06:00'"
        )
    for index in range(0, len(runs), 2):
        group = [item for run in runs[index : index + 2] for item in run]
        terms = [item for item in group if isinstance(item, Term)]
        ranges = [item for item in group if isinstance(item, TimeRange)]
        yield Rule(days_of(terms, holidays), ranges or [ALL_DAY], terms)


class Point(NamedTuple):
    """One end of a span."""

    terms: Sequence[Term]
    clock: Clock


def span_rule(start: Point, end: Point, holidays: Holidays) -> Rule:
    """One unbroken span, which is a range that may last for days."""
    if start.clock.text.endswith("midnight"):
        raise ValueError("is unclear about which midnight starts the span; write 00:00 or 24:00")
    if end.clock.text.endswith("midnight"):
        end = Point(end.terms, END_OF_DAY)
    length = _days_between(start, end)
    span = range_over(start.clock, end.clock, length)
    if span.closes <= span.opens:
        raise ValueError(f"has a span that ends {'as' if span.closes == span.opens else 'before'} it starts")
    return Rule(_only_date(start) or days_of(start.terms, holidays), [span], start.terms)


def _days_between(start: Point, end: Point) -> int:
    first, last = _only_date(start), _only_date(end)
    if first and last:
        return (last.first - first.first).days
    length = (_last_weekday(end) - _first_weekday(start)) % 7
    if length == 0:
        refuse_if_unclear(start.clock, end.clock)
        if end.clock.seconds < start.clock.seconds:
            return 7
    return length


def _only_date(point: Point) -> Dates | None:
    term, *others = point.terms
    return term.days if isinstance(term.days, Dates) and not term.is_range and not others else None


def _first_weekday(start: Point) -> int:
    weekdays = {term.weekday for term in start.terms if term.weekday is not None}
    has_several = any(term.kind == "weekday" and term.weekday is None for term in start.terms)
    has_list = any(term.joint != "space" for term in start.terms[1:])
    if len(weekdays) != 1 or has_several or has_list:
        raise ValueError("has a span that does not start on one weekday or date; write it as 'Fri 18:00 - Mon 06:00'")
    return weekdays.pop()


def _last_weekday(end: Point) -> int:
    term, *others = end.terms
    if _only_date(end):
        raise ValueError("has a span that ends on a date but does not start on one; give a date at both ends")
    if term.kind != "weekday" or term.weekday is None or others:
        raise ValueError("has a span that does not end on a weekday or a date; write it as 'Fri 18:00 - Mon 06:00'")
    return term.weekday
