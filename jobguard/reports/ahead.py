"""When windows are shut, and which of the coming week's starts will run. Jobs that are alike share the work."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from jobguard.engine.isolation import isolated
from jobguard.engine.opinions import Selected
from jobguard.engine.policy import Policy, keeps_hours
from jobguard.model.errors import JobguardError
from jobguard.model.job import Job
from jobguard.model.snapshot import Server
from jobguard.model.times import SECOND

AHEAD = timedelta(days=7)
_STRIDE = timedelta(minutes=15)
"""Starts that come more often are not looked at one by one."""


class Span(NamedTuple):
    start: datetime
    end: datetime
    why: str


class Hours(NamedTuple):
    shut: tuple[Span, ...]
    """In order, and with no overlap."""


class Starts(NamedTuple):
    """One start, or several that follow each other closely. Times are seconds from the start of the timeline."""

    first: int
    last: int
    why_not: str
    """Empty if they will run."""


class Planner:
    def __init__(self, server: Server, start: datetime) -> None:
        self._zone, self._start, self._now, self._end = server.zone, start, server.now, server.now + AHEAD
        self._hours: dict[tuple[int, ...], Hours] = {}
        self._starts: dict[object, list[Starts]] = {}

    def hours(self, policies: Sequence[Selected]) -> Hours:
        windows = {each.name: each.policy for each in policies if each.policy and keeps_hours(each.policy)}
        key = tuple(map(id, windows.values()))
        if key not in self._hours:
            spans = (span for name, policy in windows.items() for span in self._shut(name, policy))
            self._hours[key] = Hours(tuple(_without_overlap(spans)))
        return self._hours[key]

    def starts(self, job: Job, hours: Hours, hold: Span | None) -> list[Starts]:
        """`hold` is a pause or a delay that is in force."""
        schedules = tuple(each._replace(schedule_id=0, name="") for each in job.schedules if each.enabled)
        key = schedules, id(hours), hold
        if key not in self._starts:
            barred = list(_without_overlap([*hours.shut, hold])) if hold else hours.shut
            self._starts[key] = list(self._coming(job, barred))
        return self._starts[key]

    def _coming(self, job: Job, barred: Sequence[Span]) -> Iterator[Starts]:
        first = job.next_start(self._now + SECOND, self._zone)
        while first and first < self._end:
            why_not, changes = self._verdict_at(first, barred)
            last, following = first, job.next_start(first + SECOND, self._zone)
            while following and following < changes and following - last < _STRIDE * 2:
                last, following = following, job.next_start(min(following + _STRIDE, changes), self._zone)
            yield Starts((first - self._start) // SECOND, (last - self._start) // SECOND, why_not)
            first = following

    def _verdict_at(self, start: datetime, barred: Sequence[Span]) -> tuple[str, datetime]:
        """Why a start would be skipped, if it would, and until when that answer holds."""
        following = bisect_right(barred, start, key=lambda span: span.end)
        if following == len(barred):
            return "", self._end
        span = barred[following]
        why_not, changes = (span.why, span.end) if span.start <= start else ("", span.start)
        return why_not, min(changes, self._end)

    def _shut(self, name: str, policy: Policy) -> list[Span]:
        start, end = self._start, self._end

        def gaps() -> list[Span]:
            open_times = policy.open_times(start, end, self._zone)
            if open_times is None:
                return []
            edges = [start, *(min(max(edge, start), end) for span in sorted(open_times) for edge in span), end]
            pairs = zip(edges[::2], edges[1::2], strict=True)
            return [Span(shuts, opens, f"{name}: outside its window") for shuts, opens in pairs if shuts < opens]

        try:
            return isolated(type(policy).__module__, gaps)
        except JobguardError:
            return []


def _without_overlap(spans: Iterable[Span]) -> Iterator[Span]:
    reached = None
    for span in sorted(spans):
        if reached is None or span.end > reached:
            yield span._replace(start=max(span.start, reached)) if reached else span
            reached = span.end
