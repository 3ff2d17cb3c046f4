"""When a job will next do work, and which work a pause costs it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from jobguard.engine.opinions import Selected
from jobguard.engine.policy import keeps_hours
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of
from jobguard.engine.workload import QueuePolicy
from jobguard.model.snapshot import Snapshot
from jobguard.model.times import SECOND

_HORIZON = timedelta(days=800)
_MOST_STARTS = 20_000
MOST_LOST_SHOWN = 3


class NextWork(NamedTuple):
    at: datetime | None
    why_not: str | None = None


def next_work(situation: Situation, policies: Sequence[Selected], earliest: datetime) -> NextWork:
    """The first scheduled start that would do work, if nothing else changes."""
    job, queue, zone = situation.job, situation.queue, situation.snapshot.server.zone
    if not job.enabled:
        return NextWork(None, "the job is disabled")
    if queue and any(each.enforced and isinstance(each.policy, QueuePolicy) for each in policies):
        if not queue.open:
            return NextWork(None, "it waits for a request")
        policies = [each for each in policies if not isinstance(each.policy, QueuePolicy)]
        job = job._replace(
            schedules=tuple(s._replace(enabled=s.enabled or s.schedule_id == queue.schedule_id) for s in job.schedules)
        )
    horizon, why_not = earliest + _HORIZON, "no enabled schedule will start it"
    for _ in range(_MOST_STARTS):
        start = job.next_start(earliest, zone)
        if start is None or start > horizon:
            break
        verdict = verdict_of(situation.opinions_on_a_start(policies, start), situation.enrolment.runs_once_at(start))
        if verdict.action == "run":
            return NextWork(start)
        why_not = f"every start is held by '{verdict.policy}': {verdict.reason}"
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
