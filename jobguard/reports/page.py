"""The HTML of `jobguard report`: one file, which loads nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from jobguard.model.text import count
from jobguard.model.times import show
from jobguard.reports.drawing import BANDS, HEIGHT, Drawing
from jobguard.reports.observing import Observer
from jobguard.reports.status import gravity
from jobguard.reports.timeline import Timeline

_MOST_SHOWN, _MOST_NAMED = 15, 5
_KEY = {
    "succeeded": "succeeded",
    "failed": "failed",
    "guard_error": "guard error",
    "stopped": "stopped or cancelled",
    "unknown": "outcome unknown",
    "running": "running",
    "skipped": "skipped",
    "observed": "an observing policy would act",
    "planned": "due to run",
    "paused": "paused",
    "delayed": "delayed",
    "shut": "outside its window",
}


def page(servers: Mapping[str, Timeline], unread: Mapping[str, str]) -> str:
    """`unread` has the servers that could not be read, each with the reason."""
    names = [*servers, *unread]
    title = f"jobguard on {escape(names[0]) if len(names) == 1 else count(len(names), 'server')}"
    drawings = {name: Drawing(figures, number) for number, (name, figures) in enumerate(servers.items())}
    sections = (_server(name, figures, drawings[name], len(names) > 1) for name, figures in servers.items())
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title><link rel="icon" href="data:,">
<style>{_beside("page.css")}</style>
<header><h1>{title}</h1><ul class="totals">{"".join(_totals(servers, unread))}</ul></header>
<section id="attention"><h2>Needs attention</h2>{_attention(servers, unread, drawings)}</section>
{_observing(servers)}
<section id="jobs"><h2>Runs</h2>
<div class="tools"><input type="search" placeholder="Filter jobs" aria-label="Filter jobs">{_key()}</div>
<p class="hint">Point at a mark to see its times and reason, or tab to a job and use the arrow keys.
Windows are drawn as they are set today.</p>
{"".join(sections)}</section>
<div id="tip" role="status" hidden></div>
<script>{_beside("page.js")}</script></html>
"""


def _beside(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _totals(servers: Mapping[str, Timeline], unread: Mapping[str, str]) -> Iterator[str]:
    statuses = [lane.status for figures in servers.values() for lane in figures.lanes]
    yield f"<li><b>{len(statuses):,}</b> {'job' if len(statuses) == 1 else 'jobs'}"
    totals = {
        "needing attention": sum(bool(each.attention) for each in statuses),
        "failing": sum(each.streak > 0 for each in statuses),
        "with no success on record": sum(each.attached and each.last_success is None for each in statuses),
        "not guarded": sum(each.unguarded is not None for each in statuses),
        "paused": sum(each.paused_until is not None for each in statuses),
        "running": sum(each.running for each in statuses),
        "server not read" if len(unread) == 1 else "servers not read": len(unread),
    }
    yield from (f"<li><b>{number:,}</b> {words}" for words, number in totals.items() if number)


def _attention(servers: Mapping[str, Timeline], unread: Mapping[str, str], drawings: Mapping[str, Drawing]) -> str:
    is_several = len(servers) + len(unread) > 1
    items = [f"<b>{escape(name)}</b><span>could not be read: {escape(why)}</span>" for name, why in unread.items()]
    for name, figures in servers.items():
        items += [f"<b>{escape(name)}</b><span>{escape(each)}</span>" for each in figures.troubles]
    jobs = [
        (name, drawings[name].row_id(position), lane.status, figures.server.zone)
        for name, figures in servers.items()
        for position, lane in enumerate(figures.lanes)
        if lane.status.attention
    ]
    for name, row_id, status, zone in sorted(jobs, key=lambda each: gravity(each[2])):
        where = f" <small>on {escape(name)}</small>" if is_several else ""
        success = f" <small>Last success {show(status.last_success, zone)[:16]}</small>" if status.last_success else ""
        why = escape("; ".join(status.attention))
        items.append(f'<b><a href="#{row_id}">{escape(status.job)}</a>{where}</b><span>{why}{success}</span>')
    if not items:
        return "<p>Nothing does.</p>"
    rest = items[_MOST_SHOWN:]
    more = f"<details><summary>{len(rest):,} more</summary>{_list(rest)}</details>" if rest else ""
    return _list(items[:_MOST_SHOWN]) + more


def _observing(servers: Mapping[str, Timeline]) -> str:
    by_policy: dict[str, list[tuple[str, Observer]]] = {}
    for name, figures in servers.items():
        for observer in figures.observers:
            by_policy.setdefault(observer.policy, []).append((f" on {name}" if len(servers) > 1 else "", observer))
    items = [
        f"<b>{escape(policy)} <small>{count(sum(each.jobs for _, each in found), 'job')}</small></b>"
        f"<span>{'<br>'.join(map(escape, _would_have_done(found)))}</span>"
        for policy, found in by_policy.items()
    ]
    heading = "<h2>What policies in observe mode would have done</h2>"
    hint = (
        '<p class="hint">These count real starts. Enforced, a policy that disables or delays a job would have changed '
        "the later runs too, which <code>jobguard replay</code> works out.</p>"
    )
    return f'<section id="observing">{heading}{_list(items)}{hint}</section>' if items else ""


def _would_have_done(found: Sequence[tuple[str, Observer]]) -> list[str]:
    """`found` has one policy's observations on each server, with the words that name that server."""
    would_have: dict[str, Counter[str]] = {}
    would_now: dict[str, list[str]] = {}
    for where, observer in found:
        for action, runs in observer.would_have.items():
            would_have.setdefault(action, Counter()).update({job + where: number for job, number in runs.items()})
        for action, jobs in observer.would_now.items():
            would_now.setdefault(action, []).extend(job + where for job in jobs)
    lines = []
    for action, runs in would_have.items():
        most_often = [f"{job} ({number:,})" for job, number in runs.most_common()]
        lines.append(f"At {count(runs.total(), 'start')}, it would {action}: {_some(most_often)}")
    lines += [f"Right now, it would {action}: {_some(jobs)}" for action, jobs in would_now.items()]
    return lines or ["It would have changed nothing."]


def _some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest


def _list(items: Iterable[str]) -> str:
    return f'<ul class="list">{"".join(f"<li>{each}" for each in items)}</ul>'


def _key() -> str:
    def sample(kind: str) -> str:
        top, height = BANDS.get(kind, (0, HEIGHT))
        box = f'<path class="{kind}" d="M1 {top}h16v{height}H1z"/>'
        return f'<svg viewBox="0 0 18 {HEIGHT}" aria-hidden="true">{box}</svg>'

    return "".join(f"<span>{sample(kind)}{words}</span>" for kind, words in _KEY.items())


def _server(name: str, figures: Timeline, drawing: Drawing, is_one_of_several: bool) -> str:
    zone = figures.server.zone
    period = f"{show(figures.start, zone)[:16]} to {show(figures.server.now, zone)[:16]}, {escape(str(zone))}"
    heading = f"{escape(name)} " if is_one_of_several else ""
    body = drawing.html() if figures.lanes else "<p>No job is attached.</p>"
    return f'<div class="server"><h3>{heading}<small>{period}</small></h3>{body}</div>'
