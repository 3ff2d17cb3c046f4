"""One server's timeline as HTML and SVG. A unit of its paths is a second, which the page's script reads back."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from html import escape
from itertools import groupby

from jobguard.model.text import count
from jobguard.model.times import SECOND, instant, show, wall
from jobguard.reports.ahead import AHEAD
from jobguard.reports.status import gravity, in_force
from jobguard.reports.timeline import SLICES, Lane, Mark, Timeline

HEIGHT = 30
BANDS = {
    "paused": (1, 28),
    "delayed": (1, 28),
    "barred": (24, 3),
    "planned": (13, 7),
    "observed": (28, 1),
    "skipped": (24, 3),
    "succeeded": (13, 7),
    "running": (11, 11),
    "unknown": (3, 2),
    "cancelled": (3, 7),
    "stopped": (3, 7),
    "guard_error": (3, 24),
    "failed": (3, 24),
}
"""The top and height of each kind of mark, from back to front. Size and place tell them apart without colour."""
_ORDER = {kind: position for position, kind in enumerate(BANDS)}
_MOST_TICKS, _ROWS_PER_BLOCK = 10, 50
_WEEK = AHEAD // SECOND


class Drawing:
    def __init__(self, figures: Timeline, number: int) -> None:
        """`number` tells it from the page's other servers."""
        self._figures, self._id, self._zone = figures, f"s{number}", figures.server.zone
        self._notes = {"": 0}
        self._backgrounds: dict[int, tuple[str, str]] = {}
        self._ticks = list(self._past_ticks())
        self._days = list(self._ticks_from(figures.server.now, figures.server.now + AHEAD, timedelta(days=1)))

    def row_id(self, position: int) -> str:
        """`position` is that of the job's lane in the figures."""
        return f"{self._id}j{position}"

    def html(self) -> str:
        figures = self._figures
        lanes = sorted(enumerate(figures.lanes), key=lambda each: gravity(each[1].status))
        rows = [self._row(lane, self.row_id(position)) for position, lane in lanes]
        blocks = (rows[first : first + _ROWS_PER_BLOCK] for first in range(0, len(rows), _ROWS_PER_BLOCK))
        body = "".join(f'<div class="block" style="--rows:{len(each)}">{"".join(each)}</div>' for each in blocks)
        data = {"start": figures.start.timestamp(), "offsets": list(self._offsets()), "notes": list(self._notes)}
        return (
            f'<div class="timeline" data-figures="{escape(json.dumps(data))}">'
            f'<svg class="shared" aria-hidden="true">{"".join(svg for _, svg in self._backgrounds.values())}</svg>'
            f"{self._axis()}{body}</div>"
        )

    def _axis(self) -> str:
        seconds = self._figures.seconds
        past = "".join(
            _label(at / seconds, f"{day:%H:%M}" if day.time() != time() else f"{day:%a} {day.day} {day:%b}")
            for at, day in self._ticks
        )
        ahead = "".join(_label((at - seconds) / _WEEK, f"{day:%a}"[0]) for at, day in self._days)
        return (
            f'<div class="row axis" aria-hidden="true"><div class="job">Job</div><div class="past">{past}</div>'
            f'<div class="ahead"><b>Week ahead</b>{ahead}</div></div>'
        )

    def _row(self, lane: Lane, row_id: str) -> str:
        status, seconds = lane.status, self._figures.seconds
        by_result = sorted(lane.totals().items(), key=lambda each: -each[1])
        totals = ", ".join(f"{runs:,} {result.replace('_', ' ')}" for result, runs in by_result)
        notes = [totals or "no runs", *in_force(status, self._zone)]
        if status.open_requests:
            notes.append(count(status.open_requests, "open request"))
        success = show(status.last_success, self._zone) if status.last_success else "none on record"
        about = f"Last success: {success}. Policies: {', '.join(status.policies) or 'none'}."
        warning = f"<strong>{escape(status.attention[0])}</strong>" if status.attention else ""
        background = f'<use href="#{self._background(lane)}"/>'
        still_held = [each for each in lane.marks if each.ended > seconds and each.kind in ("paused", "delayed")]
        return (
            f'<div class="row" id="{row_id}"><div class="job" title="{escape(about)}"><b>{escape(status.job)}</b>'
            f"{warning}<small>{escape('; '.join(notes))}</small></div>"
            f'<div class="lane" tabindex="0" role="group" aria-label="Timeline of {escape(status.job)}">'
            f'<svg class="past" viewBox="0 0 {seconds} {HEIGHT}" preserveAspectRatio="none">'
            f"{background}{self._paths(lane.marks)}</svg>"
            f'<svg class="ahead" viewBox="{seconds} 0 {_WEEK} {HEIGHT}" preserveAspectRatio="none">'
            f"{background}{self._paths([*still_held, *lane.ahead])}</svg></div></div>\n"
        )

    def _paths(self, marks: Sequence[Mark]) -> str:
        paths = []
        for kind, group in groupby(sorted(marks, key=lambda each: (_ORDER[each.kind], each.began)), lambda m: m.kind):
            (top, height), reached, boxes, details = BANDS[kind], 0, [], []
            for _, began, ended, runs, note in group:
                length = max(0, ended - began)
                boxes.append(f"m{began - reached} 0h{length}v{height}h-{length}z")
                details.append(f"{runs}:{self._note(note)}" if note or runs != 1 else "")
                reached = began
            about = ",".join(details).rstrip(",")
            paths.append(f'<path class="{kind}" d="M0 {top}{"".join(boxes)}" data-about="{about}"/>')
        return "".join(paths)

    def _note(self, text: str) -> int:
        return self._notes.setdefault(text, len(self._notes))

    def _background(self, lane: Lane) -> str:
        """The id of the grid and the shut windows, which are drawn once for all the jobs that have them."""
        if id(lane.hours) not in self._backgrounds:
            name, start = f"{self._id}w{len(self._backgrounds)}", self._figures.start
            edges = (((span.start - start) // SECOND, (span.end - start) // SECOND) for span in lane.hours.shut)
            shut = "".join(f"M{shuts} 0H{opens}v{HEIGHT}H{shuts}z" for shuts, opens in edges)
            grid = "".join(f"M{at} 0v{HEIGHT}" for at, _ in (*self._ticks, *self._days))
            svg = f'<g id="{name}"><path class="shut" d="{shut}"/><path class="grid" d="{grid}"/></g>'
            self._backgrounds[id(lane.hours)] = name, svg
        return self._backgrounds[id(lane.hours)][0]

    def _past_ticks(self) -> Iterator[tuple[int, datetime]]:
        start, now = self._figures.start, self._figures.server.now
        steps = [timedelta(minutes=each) for each in (1, 5, 15, 30, 60, 180, 360, 720, 1440, 2880)]
        weeks = timedelta(weeks=(now - start) // timedelta(weeks=_MOST_TICKS) + 1)
        return self._ticks_from(start, now, next((each for each in steps if now - start <= each * _MOST_TICKS), weeks))

    def _ticks_from(self, first: datetime, last: datetime, step: timedelta) -> Iterator[tuple[int, datetime]]:
        reading = datetime.combine(wall(first, self._zone).date(), time())
        while (at := instant(reading, self._zone)) < last:
            if at >= first:
                yield (at - self._figures.start) // SECOND, reading
            reading += step

    def _offsets(self) -> Iterator[tuple[int, float]]:
        """From which second on the server's clock is how far from UTC."""
        start, end, before = self._figures.start, self._figures.server.now + AHEAD, None
        step = timedelta(minutes=15) * ((end - start) // timedelta(minutes=15) // (SLICES * 100) + 1)
        moment = start.replace(minute=0, second=0)
        while moment < end:
            offset = (moment.astimezone(self._zone).utcoffset() or timedelta()).total_seconds()
            if offset != before:
                yield (moment - start) // SECOND, offset
            moment, before = moment + step, offset


def _label(share: float, text: str) -> str:
    return f'<span style="left:{share:.2%}"><i>{text}</i></span>'
