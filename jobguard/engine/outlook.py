"""When a job will next do work, and which work a pause costs it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from jobguard.engine.opinions import Selected
from jobguard.engine.policy import keeps_hours
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of
from jobguard.engine.workload import QueuePolicy
from jobguard.model.effects.start import Start
from jobguard.model.snapshot import Snapshot
from jobguard.model.times import SECOND

_HORIZON = timedelta(days=800)
_MOST_STARTS, _MOST_OBSTACLES = 20_000, 20
MOST_LOST_SHOWN = 3


class NextWork(NamedTuple):
    at: datetime | None
    why_not: str | None = None


def next_work(
    situation: Situation, policies: Sequence[Selected], earliest: datetime, horizon: timedelta = _HORIZON
) -> NextWork:
    """The first start, by a schedule or by the sweep, that would do work if nothing else changes."""
    if not situation.job.enabled:
        return NextWork(None, "the job is disabled")
    scheduled = _next_scheduled_work(situation, policies, earliest, earliest + horizon)
    made_up = _make_up(situation, policies, earliest) if situation.state.lost else None
    return NextWork(made_up) if made_up and not (scheduled.at and scheduled.at <= made_up) else scheduled


def _make_up(situation: Situation, policies: Sequence[Selected], at: datetime) -> datetime | None:
    """When the sweep will make up a start that did no work, if what holds the job back has a known end."""
    for _ in range(_MOST_OBSTACLES):
        verdict = verdict_of(situation.opinions_on_a_start(policies, at), run_once=False)
        if verdict.action == "run":
            answers = situation.ask([each for each in policies if each.enforced], at, starting=False)
            return at if any(isinstance(each, Start) for _, opinion in answers for each in opinion.effects) else None
        if verdict.until is None:
            break
        at = verdict.until
    return None


def _next_scheduled_work(
    situation: Situation, policies: Sequence[Selected], earliest: datetime, horizon: datetime
) -> NextWork:
    job, queue, zone = situation.job, situation.queue, situation.snapshot.server.zone
    if queue and any(each.enforced and isinstance(each.policy, QueuePolicy) for each in policies):
        if not queue.open:
            return NextWork(None, "it waits for a request")
        policies = [each for each in policies if not isinstance(each.policy, QueuePolicy)]
        job = job._replace(
            schedules=tuple(s._replace(enabled=s.enabled or s.schedule_id == queue.schedule_id) for s in job.schedules)
        )
    why_not = "no enabled schedule will start it"
    for _ in range(_MOST_STARTS):
        start = job.next_start(earliest, zone)
        if start is None or start > horizon:
            break
        verdict = verdict_of(situation.opinions_on_a_start(policies, start), situation.enrolment.runs_once_at(start))
        if verdict.action == "run":
            return NextWork(start)
        why_not = f"every start is blocked by '{verdict.policy}': {verdict.reason.rstrip('.')}"
        if verdict.until is None:
            break
        earliest = max(verdict.until, start + SECOND)
    return NextWork(None, why_not)


def lost_work(snapshot: Snapshot, policies: Sequence[Selected], until: datetime) -> tuple[list[datetime], NextWork]:
    """The first few starts that would have worked but for a pause, and the next work after it.

    Only the policies that keep hours have a say. An on-demand job loses nothing, since its requests wait.
    """
    hours = [each for each in policies if keeps_hours(each.policy)]
    if snapshot.queue:
        return [], NextWork(None, "it waits for requests")
    unpaused = Situation(Snapshot(snapshot.server, snapshot.as_configured()))
    lost: list[datetime] = []
    coming = next_work(unpaused, hours, snapshot.server.now)
    while coming.at and coming.at < until and len(lost) < MOST_LOST_SHOWN + 1:
        lost.append(coming.at)
        coming = next_work(unpaused, hours, coming.at + SECOND)
    return lost, next_work(unpaused, hours, until) if coming.at and coming.at < until else coming
