"""The HTML of `jobguard report`: one file, which loads nothing."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta, tzinfo
from html import escape
from itertools import groupby
from pathlib import Path

from jobguard.model.text import count
from jobguard.model.times import instant, show, wall
from jobguard.reports.status import Status
from jobguard.reports.timeline import SLICES, Lane, Timeline

# Each kind of run has a band of its own, so that none hides another and colour is not the only sign.
_BANDS = {
    "failed": (1, ("failed", "guard_error", "stopped")),
    "worked": (9, ("succeeded",)),
    "skipped": (17, ("skipped",)),
}
_FILTER = """document.querySelector('input').oninput = ({target}) => {
  for (const row of document.querySelectorAll('tbody tr'))
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(target.value.toLowerCase());
};"""


def remarks(status: Status, zone: tzinfo) -> Iterator[str]:
    """Whatever is out of the ordinary about a job."""
    if status.unguarded:
        yield f"not guarded: {status.unguarded}"
    if status.running_since:
        yield f"running since {show(status.running_since, zone)}"
    if status.guard_broken_since:
        yield f"guard broken since {show(status.guard_broken_since, zone)}"
    if not status.enabled and not any(each.startswith("disabled") for each in status.overrides):
        yield "disabled"
    yield from status.remarks
    yield from status.overrides
    if status.paused_until:
        yield f"paused until {show(status.paused_until, zone)} ({status.pause_reason})"
    if status.run_once:
        yield "run-once is waiting for the next start"
    if status.effect_error:
        yield f"a change fails: {status.effect_error}"
    if status.observed:
        yield status.observed


def page(figures: Timeline) -> str:
    server, zone = figures.server, figures.server.zone
    ticks = list(_ticks(figures))
    grid = "".join(f"M{x:.1f} 0v24" for x, _ in ticks)
    labels = "".join(f'<span style="left:{x / SLICES:.1%}">{text}</span>' for x, text in ticks if x < SLICES * 0.95)
    lanes = sorted(figures.lanes, key=lambda lane: (not lane.status.guard_broken_since, -lane.status.streak))
    failing = sum(lane.status.streak > 0 for lane in lanes)
    keys = {
        "failed": "failed, stopped or guard error",
        "worked": "succeeded",
        "skipped": "skipped",
        "shut": "window shut",
    }
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>jobguard on {escape(server.name)}</title>
<style>{Path(__file__).with_name("page.css").read_text(encoding="utf-8")}</style>
<h1>jobguard on {escape(server.name)}</h1>
<p>{count(len(lanes), "guarded job")}, {failing:,} failing now.
{show(figures.start, zone)} to {show(server.now, zone)}, {escape(str(zone))}. Windows are drawn as they are today.</p>
<p class="tools"><input type="search" placeholder="Filter jobs" aria-label="Filter jobs">
{"".join(f'<span><i class="{name}"></i>{text}</span>' for name, text in keys.items())}</p>
<table><thead><tr><th class="job">Job<th class="n">Streak<th class="when">Last success
<th class="n">OK<th class="n">Failed<th class="n">Skipped<th class="axis">{labels}</thead>
<tbody>
{"".join(_row(lane, figures, grid) for lane in lanes)}</tbody></table>
<script>{_FILTER}</script></html>
"""


def _row(lane: Lane, figures: Timeline, grid: str) -> str:
    status, zone = lane.status, figures.server.zone
    totals, shapes = {}, []
    for name, (top, results) in _BANDS.items():
        found = [lane.runs[result] for result in results if result in lane.runs]
        totals[name] = sum(each.total() for each in found)
        bars = "".join(
            f"M{x} {top}h{width}v6h-{width}z" for x, width in _stretches(at for each in found for at in each)
        )
        shapes.append(f'<path class="{name}" d="{bars}"/>' if bars else "")
    edges = (
        ((shuts - figures.start) / figures.slice, (opens - figures.start) / figures.slice) for shuts, opens in lane.shut
    )
    shut = "".join(f"M{left:.1f} 0H{right:.1f}v24H{left:.1f}z" for left, right in edges)
    notes = [*remarks(status, zone), *([count(status.open_requests, "open request")] if status.open_requests else [])]
    return (
        f'<tr><td title="{escape(", ".join(status.policies))}">{escape(status.job)}'
        f'<small>{escape("; ".join(notes))}</small><td class="n bad">{status.streak or ""}'
        f"<td>{show(status.last_success, zone)[:16] if status.last_success else 'none'}"
        + "".join(f'<td class="n">{totals[name]:,}' for name in ("worked", "failed", "skipped"))
        + f'<td><svg viewBox="0 0 {SLICES} 24" preserveAspectRatio="none" aria-hidden="true">'
        f'<path class="shut" d="{shut}"/><path class="grid" d="{grid}"/>{"".join(shapes)}</svg>\n'
    )


def _stretches(slices: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The start and length of each unbroken stretch."""
    for _, group in groupby(enumerate(sorted(set(slices))), key=lambda pair: pair[1] - pair[0]):
        members = [at for _, at in group]
        yield members[0], len(members)


def _ticks(figures: Timeline) -> Iterator[tuple[float, str]]:
    zone, period = figures.server.zone, figures.slice * SLICES
    hours = next((each for each in (1, 3, 6, 12, 24) if period <= timedelta(hours=each * 9)), period.days // 8 * 24)
    reading = datetime.combine(wall(figures.start, zone).date(), time())
    while (x := (instant(reading, zone) - figures.start) / figures.slice) < SLICES:
        if x >= 0:
            yield x, f"{reading:%H:%M}" if reading.hour else f"{reading:%a} {reading.day} {reading:%b}"
        reading += timedelta(hours=hours)
