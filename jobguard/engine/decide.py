"""`decide`: from a snapshot and policies to a decision, with no I/O and no clock."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from jobguard.engine import guarding, lost, queueing, timetabled_starts
from jobguard.engine.faults import (
    lasting_faults,
    missed_alert,
    note_faults,
    rewiring,
)
from jobguard.engine.ledger import CLOCK_SLACK, catch_up
from jobguard.engine.merging import merge, observations, place_changes, whatever_the_limit
from jobguard.engine.opinions import Answer, Selected, Selection, copies_of, notify_of, remember
from jobguard.engine.outlook import next_work
from jobguard.engine.overrides import alert_note_changes, setting_changes
from jobguard.engine.situation import Situation
from jobguard.engine.starting import start_to_make
from jobguard.engine.verdict import error_route_changes, verdict_of
from jobguard.engine.watch import with_observations
from jobguard.model import header
from jobguard.model.changes import Action, Change, Place
from jobguard.model.decision import Decision, Opinion, Verdict
from jobguard.model.effects.base import Plan
from jobguard.model.job import ON_SUCCESS
from jobguard.model.snapshot import Snapshot
from jobguard.model.state import FAILURES_KEPT
from jobguard.model.times import SECOND, wall
from jobguard.model.timetable import REACH


def decide(
    snapshot: Snapshot, selection: Selection, now: datetime, *, starting: bool = True, obstacle: str | None = None
) -> Decision:
    """Judge a start at `now`; or, if none is `starting`, find what a sweep should do at `now`.

    `obstacle` is why that sweep has not put the job's header back, if it needs to.
    """
    caught = catch_up(snapshot, now if starting else None)
    situation = Situation(snapshot, caught, selection.policies)
    state, enrolment, notify = caught.state, situation.enrolment, notify_of(selection.policies)
    lost.bring_up_to_date(situation, selection.policies)
    of_skips = list(timetabled_starts.tell_of_skips(situation, selection.policies, notify))

    answers = _ask(situation, selection.policies, now, starting=starting)
    opinions = situation.opinions(answers, now)
    verdict = _judge(situation, selection, opinions, now)
    plan = merge(situation, answers, verdict, now, starting=starting)
    changes = tuple(_changes(situation, selection, opinions, plan))

    found = lasting_faults(situation, selection.problems, answers, notify, starting=starting)
    faults = note_faults(state, found, snapshot.server.now, starting=starting)
    finished = with_observations(state, guarding.mark_bypasses(situation, selection.policies))
    finished = timetabled_starts.with_would_be_skips(situation, finished)
    notices = (
        *guarding.welcome(situation, state, selection, notify),
        *selection.losses,
        *(() if starting else guarding.still_unguarded(situation, state, obstacle, notify)),
        *guarding.tell_of_bypasses(situation, state, finished, notify),
        *faults.due,
        *(missed_alert(run, situation, notify) for run in caught.missed),
        *(lost.starved(situation, answers, now, notify) if starting and verdict.action == "skip" else ()),
        *of_skips,
        *plan.notices,
    )
    to_start = None if starting or verdict.action == "error" else start_to_make(situation, selection.policies, plan)
    served_before = queueing.follow_polling(state, snapshot, finished, selection.policies)
    _update_state(situation, answers, opinions, plan, now)
    if starting:
        lost.note_start(situation, answers, opinions, verdict, now)
    state.next_work = _next_work(situation, selection.policies, now) if enrolment.sql_header else None
    copies = copies_of(answers, now)
    return Decision(
        job_id=snapshot.job.job_id,
        version=enrolment.version,
        verdict=verdict,
        start=now.astimezone(snapshot.server.zone) if starting else None,
        state=state,
        history_seen=caught.history_seen,
        policies=None if copies == enrolment.policies or guarding.why_unjudged(snapshot, selection) else copies,
        notify=notify,
        finished=tuple(finished),
        notices=notices,
        changes=changes,
        claims=tuple(plan.claims),
        opinions=tuple(opinions),
        warnings=faults.found,
        mended=faults.mended,
        served_before=served_before,
        places=_places(situation, plan, now) if starting else None,
        to_start=to_start,
    )


def _ask(situation: Situation, policies: Sequence[Selected], now: datetime, *, starting: bool) -> list[Answer]:
    snapshot, answers = situation.snapshot, []
    policies = [_selected_by_now(each, snapshot.server.now) for each in policies]
    for selected, opinion in situation.ask(policies, now, starting=starting):
        if misfit := queueing.misfit(selected, snapshot):
            opinion = opinion._replace(fault=f"{misfit}. {queueing.REATTACH}", forbids=True)
        answers.append(Answer(selected, opinion))
    return answers


def _selected_by_now(selected: Selected, now: datetime) -> Selected:
    """The clock may have been ahead when the policy first selected the job."""
    if selected.copy.since is None or selected.copy.since <= (now + CLOCK_SLACK).timestamp():
        return selected
    return selected._replace(copy=selected.copy._replace(since=now.timestamp()))


def _judge(situation: Situation, selection: Selection, opinions: Sequence[Opinion], now: datetime) -> Verdict:
    """The policies' verdict, unless acting on it would do harm in silence."""
    verdict = verdict_of(opinions, situation.enrolment.runs_once_at(now))
    if verdict.action == "run" and (unjudged := guarding.why_unjudged(situation.snapshot, selection)):
        return Verdict("error", unjudged)
    if verdict.action == "run" and not header.leads_to_work(situation.job) and (how := rewiring(situation)):
        return Verdict("error", how)
    if verdict.action == "skip" and situation.job.delete_level & ON_SUCCESS:
        return Verdict("error", "A skip would delete the job. Clear its automatic deletion.", verdict.policy)
    if verdict.action == "run" and situation.state.start_reason and lost.made_by_the_sweep(situation.state, now):
        return verdict._replace(reason=situation.state.start_reason)
    return verdict


def _next_work(situation: Situation, policies: Sequence[Selected], now: datetime) -> str | None:
    can_skip = [each for each in policies if each.enforced and each.policy and each.policy.answers_ahead()]
    coming = next_work(situation, can_skip, now + SECOND, REACH).at
    return wall(coming, UTC).isoformat(timespec="seconds") if coming else None


def _places(situation: Situation, plan: Plan, now: datetime) -> tuple[Place, ...] | None:
    """A start that is skipped gives back any place that the sweep kept for it."""
    wanted = whatever_the_limit(plan.places) if situation.enrolment.runs_once_at(now) else plan.places
    return place_changes(situation.snapshot, wanted if plan.runs else [])


def _changes(situation: Situation, selection: Selection, opinions: Sequence[Opinion], plan: Plan) -> Iterator[Change]:
    snapshot, job, policies = situation.snapshot, situation.snapshot.job, selection.policies
    # Routes are left alone while a deployment or a person may be at work on them, or the policies are not known.
    at_rest = plan.starting or (guarding.is_settled(snapshot) and situation.header_fault is None)
    if at_rest and not guarding.why_unjudged(snapshot, selection):
        yield from error_route_changes(job, situation.enrolment, opinions)
        yield from queueing.route_changes(job, situation.queue, policies)
    yield from queueing.changes(job, situation.queue, policies)
    until, named_until = situation.enrolment.paused_until, situation.enrolment.named_until
    if until and until > snapshot.server.now and until != named_until and situation.is_protected:
        yield Action("protect", "ended its pause, because the job is protected and was not paused by its exact name")
    yield from plan.changes
    if not plan.job_goes:
        yield from setting_changes(snapshot, plan.wants)
        yield from alert_note_changes(situation)


def _update_state(
    situation: Situation, answers: Sequence[Answer], opinions: Sequence[Opinion], plan: Plan, now: datetime
) -> None:
    state = situation.state
    state.header_fault = situation.header_fault and situation.header_fault.text
    state.muted_from = plan.muted_from
    state.observed = "; ".join(observations(answers, starting=plan.starting)) or None
    state.remarks = plan.remarks
    del state.failures[:-FAILURES_KEPT]
    remember(state, answers)
    if plan.starting:
        state.let_past = (
            [each.policy for each in opinions if each.skip()] if situation.enrolment.runs_once_at(now) else None
        )
