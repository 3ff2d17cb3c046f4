"""Allow and deny entries combined into the times that are open."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Protocol

from jobguard.model.ranges import WHOLE_DAY, Span
from jobguard.model.times import instant, wall

_LOOK_AHEAD_DAYS = 400


class Entry(Protocol):
    def spans(self, day: date, *, last_minute: bool) -> Iterator[Span]: ...


class Calendar:
    """Open inside any allow entry (always, if there is none) and outside every deny entry."""

    def __init__(self, allow: Sequence[Entry], deny: Sequence[Entry]) -> None:
        self._allow, self._deny = allow, deny
        self._days: dict[date, list[Span]] = {}

    def is_open(self, moment: datetime, zone: tzinfo) -> bool:
        day, second = _split(moment, zone)
        return any(opens <= second < closes for opens, closes in self._open(day))

    def denied_by(self, moment: datetime, zone: tzinfo) -> Entry | None:
        day, second = _split(moment, zone)
        for entry in self._deny:
            if any(opens <= second < closes for opens, closes in entry.spans(day, last_minute=False)):
                return entry
        return None

    def next_open(self, moment: datetime, zone: tzinfo) -> datetime | None:
        """When it next opens after a closed moment, looking a little over a year ahead."""
        spans = self.open_between(moment, moment + timedelta(_LOOK_AHEAD_DAYS), zone)
        return next((opens for opens, _ in spans if opens > moment), None)

    def open_between(self, start: datetime, end: datetime, zone: tzinfo) -> Iterator[tuple[datetime, datetime]]:
        """The open stretches of every day that the period touches."""
        first = wall(start, zone).date()
        for number in range((wall(end, zone).date() - first).days + 1):
            day = first + timedelta(number)
            midnight = datetime.combine(day, time())
            for opens, closes in self._open(day):
                yield (
                    instant(midnight + timedelta(seconds=opens), zone),
                    instant(midnight + timedelta(seconds=closes), zone),
                )

    def _open(self, day: date) -> list[Span]:
        if day not in self._days:
            allowed = _union(span for entry in self._allow for span in entry.spans(day, last_minute=True))
            closed = _gaps(allowed) if self._allow else []
            closed += [span for entry in self._deny for span in entry.spans(day, last_minute=False)]
            self._days[day] = _gaps(_union(closed))
        return self._days[day]


def _split(moment: datetime, zone: tzinfo) -> tuple[date, int]:
    local = moment.astimezone(zone)
    return local.date(), local.hour * 3600 + local.minute * 60 + local.second


def _union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for opens, closes in sorted(spans):
        if merged and opens <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(closes, merged[-1][1])
        else:
            merged.append((opens, closes))
    return merged


def _gaps(spans: list[Span]) -> list[Span]:
    edges = [0, *(edge for span in spans for edge in span), WHOLE_DAY]
    return [(opens, closes) for opens, closes in zip(edges[::2], edges[1::2], strict=True) if opens < closes]
