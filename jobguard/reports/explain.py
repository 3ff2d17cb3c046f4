"""Why a job runs or does not, and when it will next do work. Nothing is changed."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from jobguard.config.sources import is_row
from jobguard.engine.decide import decide
from jobguard.engine.faults import rewiring
from jobguard.engine.isolation import isolated
from jobguard.engine.lost import bring_up_to_date
from jobguard.engine.opinions import Selected, Selection
from jobguard.engine.outlook import next_work
from jobguard.engine.situation import Situation
from jobguard.engine.watch import watch
from jobguard.model.decision import PAUSE, Opinion, Verdict, headline
from jobguard.model.errors import JobguardError
from jobguard.model.inspection import command_for
from jobguard.model.snapshot import Snapshot
from jobguard.model.text import fold
from jobguard.model.times import instant, show
from jobguard.reports import timetables
from jobguard.reports.status import Status, status_of
from jobguard.runtime.guard import Guard


class PolicyView(NamedTuple):
    name: str
    kind: str
    mode: str
    source: str
    verdict: str
    until: datetime | None
    effects: list[str]
    evidence: str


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
    conclusion: str
    """One sentence on what a start would come to, and one on what the next sweep will start or stop."""
    waived: list[str]
    """The policies that select the job, and give way because it is protected."""


def explain(guard: Guard, snapshot: Snapshot, at: datetime | None = None) -> Explanation:
    """How a start at `at` would be judged on what is known now. A naive time is the server's."""
    zone = snapshot.server.zone
    when = instant(at, zone) if at else snapshot.server.now.replace(microsecond=0)
    selection = guard.gathered(snapshot)
    decision = decide(snapshot, selection, when)
    situation = Situation(snapshot, policies=selection.policies)
    bring_up_to_date(situation, selection.policies)
    opinions = {each.policy: each for each in decision.opinions}
    views = [_view(selected, opinions[selected.name], situation, when) for selected in selection.policies]
    warnings = [each for each in decision.warnings if each != rewiring(situation)]
    verdict, coming = decision.verdict, next_work(situation, selection.policies, when)
    of_timetable = list(timetables.warnings(snapshot, selection))
    warnings += [f"Its timetable {each}." for each in of_timetable]
    caveat = (
        "Until the next sweep, the real verdict may differ from this one. " if timetables.BEHIND in of_timetable else ""
    )
    if why := timetables.why_unusable(snapshot, snapshot.server.now):
        warnings.append(f"Once a sweep has written its timetable, the verdict will be: {headline(verdict, zone)}")
        verdict = Verdict("error", f"its timetable {why}")
    if cause := _why_not_judged(situation):
        warnings.append(f"If jobguard checked this start, the verdict would be: {headline(verdict, zone)}")
        verdict, coming = Verdict("run", cause), next_work(Situation(snapshot._replace(enrolment=None)), [], when)
    if situation.header_fault:
        warnings.append(rewiring(situation) or "")
    elif snapshot.enrolment is None:
        warnings.append(
            f"The job is not attached, so no policy is in force. Run {command_for('attach', snapshot.job.name)}."
        )
    return Explanation(
        job=snapshot.job.name,
        attached=snapshot.enrolment is not None,
        at=when,
        verdict=verdict.action,
        headline=headline(verdict, zone),
        policies=views,
        next_work=coming.at,
        no_next_work=coming.why_not,
        warnings=warnings,
        status=status_of(snapshot),
        conclusion=caveat
        + _conclusion(snapshot, verdict, when if at else None, is_judged=cause is None)
        + _next_sweep(snapshot, selection),
        waived=list(selection.waived),
    )


def _why_not_judged(situation: Situation) -> str | None:
    enrolment, fault = situation.snapshot.enrolment, situation.header_fault
    if enrolment is None:
        return "it is not attached"
    if not enrolment.header:
        return "it has no header"
    return fault.text if fault and not fault.still_skips else None


def _conclusion(snapshot: Snapshot, verdict: Verdict, at: datetime | None, *, is_judged: bool) -> str:
    job, zone = snapshot.job, snapshot.server.zone
    start = f"A start at {show(at, zone)}" if at else "A start now"
    state = "" if job.enabled else f"'{job.name}' is disabled, so no schedule starts it. "
    if job.running_since:
        state += f"'{job.name}' has been running since {show(job.running_since, zone)}. "
        start = start if at else "A start after that run, as things stand now,"
    if not state:
        start = start.replace("A start", f"A start of '{job.name}'", 1)
    reason = " ".join(verdict.reason.split()).rstrip(".")
    if not is_judged:
        return f"{state}{start} would not be guarded, because {reason}."
    if snapshot.enrolment and snapshot.enrolment.incident_since:
        since = show(snapshot.enrolment.incident_since, zone)
        state = (
            f"The jobguard check of '{job.name}' has been failing since {since}. "
            f"What follows applies once that is fixed. {state}"
        )
    who = "a pause" if verdict.policy == PAUSE else f"the policy '{verdict.policy}'"
    until = f" until {show(verdict.until, zone)}" if verdict.until else ""
    outcome = {"run": "run", "skip": f"be skipped by {who}{until}", "error": "hit an error in jobguard's check"}[
        verdict.action
    ]
    return f"{state}{start} would {outcome}: {reason}."


def _next_sweep(snapshot: Snapshot, selection: Selection) -> str:
    if snapshot.enrolment is None:
        return ""
    if snapshot.job.running_since:
        stop = watch(snapshot, selection).to_stop
        return f" The next sweep will stop the current run, because of the policy '{stop.policy}'." if stop else ""
    start = decide(snapshot, selection, snapshot.server.now, starting=False).to_start
    return f" It is about to be {start.reason}." if start else ""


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
