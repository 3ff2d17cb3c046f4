"""Why a job runs or does not, and when it will next do work. Nothing is changed."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from jobguard.config.sources import is_row
from jobguard.engine.decide import decide
from jobguard.engine.isolation import isolated
from jobguard.engine.opinions import Selected
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of
from jobguard.engine.workload import QueuePolicy
from jobguard.model.decision import Opinion
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import Snapshot
from jobguard.model.text import fold
from jobguard.model.times import SECOND, instant
from jobguard.reports.status import Status, status_of
from jobguard.runtime.check import headline
from jobguard.runtime.guard import Guard

_HORIZON = timedelta(days=800)
_MOST_STARTS = 20_000


class PolicyView(NamedTuple):
    name: str
    kind: str
    mode: str
    source: str
    verdict: str
    until: datetime | None
    effects: list[str]
    evidence: str


class NextWork(NamedTuple):
    at: datetime | None
    why_not: str | None = None


class Explanation(NamedTuple):
    job: str
    attached: bool
    at: datetime
    verdict: str
    headline: str
    policies: list[PolicyView]
    next_work: datetime | None
    no_next_work: str | None
    warnings: list[str]
    status: Status


def explain(guard: Guard, snapshot: Snapshot, at: datetime | None = None) -> Explanation:
    """How a start at `at` would be judged on what is known now. A naive time is the server's."""
    zone = snapshot.server.zone
    when = instant(at, zone) if at else snapshot.server.now.replace(microsecond=0)
    selection = guard.gathered(snapshot)
    decision = decide(snapshot, selection, when)
    situation = Situation(snapshot)
    opinions = {each.policy: each for each in decision.opinions}
    views = [_view(selected, opinions[selected.name], situation, when) for selected in selection.policies]
    status = status_of(snapshot)
    warnings = list(decision.warnings)
    if snapshot.enrolment is None:
        warnings.append("The job is not attached, so no policy is in force. This is what would happen if it were.")
    coming = next_work(situation, selection.policies, when)
    verdict = decision.verdict
    attached = snapshot.enrolment is not None
    return Explanation(
        snapshot.job.name, attached, when, verdict.action, headline(verdict, zone), views, *coming, warnings, status
    )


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
        verdict = verdict_of(situation.opinions_on_a_start(policies, start), situation.enrolment.run_once)
        if verdict.action == "run":
            return NextWork(start)
        why_not = f"every start is held by '{verdict.policy}': {verdict.reason}"
        if verdict.until is None:
            break
        earliest = max(verdict.until, start + SECOND)
    return NextWork(None, why_not)


def _view(selected: Selected, opinion: Opinion, situation: Situation, when: datetime) -> PolicyView:
    policy, skip = selected.policy, opinion.skip()
    evidence = opinion.fault or ""
    if policy and not opinion.fault:
        with suppress(JobguardError):
            facts = situation.facts(selected, when, starting=True)
            evidence = str(isolated(type(policy).__module__, partial(policy.evidence, facts)))
    return PolicyView(
        name=selected.name,
        kind=selected.copy.definition["kind"],
        mode="enforce" if selected.enforced else "observe",
        source=_origin(selected, situation.snapshot),
        verdict="error" if opinion.fault else "skip" if skip else "run",
        until=skip.until if skip else None,
        effects=list(filter(None, (each.describe() for each in opinion.effects))),
        evidence=evidence,
    )


def _origin(selected: Selected, snapshot: Snapshot) -> str:
    source = selected.copy.source
    if selected.stale:
        return f"{source} (last good copy)"
    for row in snapshot.server.policy_rows if is_row(source) else ():
        if fold(row.name) == fold(selected.name) and row.changed_by:
            return f"{source}, changed by {row.changed_by} at {row.changed_at:%Y-%m-%d %H:%M} UTC"
    return source
