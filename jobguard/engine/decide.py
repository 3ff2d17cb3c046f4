"""`decide`: from a snapshot and policies to a decision, with no I/O and no clock."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from jobguard.engine import guarding, queueing
from jobguard.engine.faults import (
    lasting_faults,
    missed_alert,
    note_faults,
    note_some_faults,
    rewired,
    rewiring,
    stale_sweep,
)
from jobguard.engine.ledger import CLOCK_SLACK, catch_up
from jobguard.engine.opinions import Answer, Selected, Selection, copies_of, notify_of, remember
from jobguard.engine.overrides import alert_note_changes, setting_changes
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import error_route_changes, verdict_of
from jobguard.model import header
from jobguard.model.changes import Change
from jobguard.model.decision import Decision, Opinion, Verdict
from jobguard.model.effects.base import Plan
from jobguard.model.effects.skip import Skip
from jobguard.model.job import ON_SUCCESS
from jobguard.model.snapshot import Snapshot
from jobguard.model.state import FAILURES_KEPT, State


def decide(
    snapshot: Snapshot, selection: Selection, now: datetime, *, starting: bool = True, obstacle: str | None = None
) -> Decision:
    """Judge a start at `now`; or, if none is `starting`, find what a sweep should do at `now`.

    `obstacle` is why that sweep has not put the job's header back, if it needs to.
    """
    caught = catch_up(snapshot, now if starting else None)
    situation = Situation(snapshot, caught)
    state, enrolment, notify = caught.state, situation.enrolment, notify_of(selection.policies)

    answers = _ask(situation, selection.policies, now, starting=starting)
    opinions = situation.opinions(answers, now)
    verdict = _judge(situation, selection, opinions, now)
    plan = _merge(situation, answers, verdict, now, starting=starting)
    changes = tuple(_changes(situation, selection, opinions, plan))

    found = lasting_faults(situation, selection.problems, answers, notify, starting=starting)
    faults = note_faults(state, found, snapshot.server.now, starting=starting)
    finished = guarding.mark_bypasses(situation, selection.policies)
    notices = (
        *guarding.welcome(situation, state, selection, notify),
        *selection.losses,
        *(() if starting else guarding.still_unguarded(situation, state, obstacle, notify)),
        *guarding.tell_of_bypasses(situation, state, finished, notify),
        *faults.due,
        *(missed_alert(run, situation, notify) for run in caught.missed),
        *plan.notices,
    )
    served_before = queueing.follow_polling(state, snapshot, finished, selection.policies)
    _update_state(situation, answers, opinions, plan, now)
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
    )


def watch(snapshot: Snapshot, selection: Selection, obstacle: str | None = None) -> Decision:
    """What a sweep has to say about a job that is running, or is still being deployed. It changes nothing in it."""
    situation, notify = Situation(snapshot), notify_of(selection.policies)
    enrolment, state = situation.enrolment, State.read(situation.enrolment.state)
    faults = rewired(situation, notify, starting=False)
    in_hand = guarding.bypass_in_hand(situation, selection.policies)
    notices = (
        *guarding.welcome(situation, state, selection, notify),
        *guarding.still_unguarded(situation, state, obstacle, notify),
        *guarding.tell_of_bypasses(situation, state, in_hand, notify),
        *note_some_faults(state, faults, snapshot.server.now),
    )
    state.header_fault = situation.header_fault and situation.header_fault.text
    return Decision(
        job_id=snapshot.job.job_id,
        version=enrolment.version,
        verdict=Verdict("run"),
        start=None,
        state=state,
        history_seen=enrolment.history_seen,
        policies=None,
        notify=notify,
        finished=(),
        notices=notices,
        changes=(),
        claims=(),
        opinions=(),
        warnings=tuple(each.text for each in faults),
    )


def _ask(situation: Situation, policies: Sequence[Selected], now: datetime, *, starting: bool) -> list[Answer]:
    snapshot, answers = situation.snapshot, []
    policies = [_selected_by_now(each, snapshot.server.now) for each in policies]
    for selected, opinion in situation.ask(policies, now, starting=starting):
        if misfit := queueing.misfit(selected, snapshot):
            opinion = opinion._replace(fault=f"{misfit}. Run `jobguard attach` on the job again.", forbids=True)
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
    return verdict


def _merge(situation: Situation, answers: Sequence[Answer], verdict: Verdict, now: datetime, *, starting: bool) -> Plan:
    enforced = [each for each in answers if each.opinion.enforced]
    plan = Plan(
        situation.snapshot,
        situation.job,
        situation.queue,
        asked=[effect for each in enforced for effect in each.opinion.effects],
        starting=starting,
        runs=starting and verdict.action == "run",
        held=verdict.action == "skip" and not situation.enrolment.runs_once_at(now),
        guard_is_broken=verdict.action == "error" or (not starting and situation.enrolment.incident_since is not None),
    )
    for selected, opinion in enforced:
        for effect in opinion.effects:
            effect.merge(plan, selected.asker)
    return plan


def _changes(situation: Situation, selection: Selection, opinions: Sequence[Opinion], plan: Plan) -> Iterator[Change]:
    snapshot, job, policies = situation.snapshot, situation.snapshot.job, selection.policies
    # Routes are left alone while a deployment or a person may be at work on them, or the policies are not known.
    at_rest = plan.starting or (guarding.is_settled(snapshot) and situation.header_fault is None)
    if at_rest and not guarding.why_unjudged(snapshot, selection):
        yield from error_route_changes(job, situation.enrolment, opinions)
        yield from queueing.route_changes(job, situation.queue, policies)
    yield from queueing.changes(job, situation.queue, policies)
    if plan.starting:
        yield from stale_sweep(snapshot.server)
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
    state.observed = "; ".join(_observations(opinions, starting=plan.starting)) or None
    del state.failures[:-FAILURES_KEPT]
    remember(state, answers)
    if plan.starting:
        state.let_past = (
            [each.policy for each in opinions if each.skip()] if situation.enrolment.runs_once_at(now) else None
        )


def _observations(opinions: Sequence[Opinion], *, starting: bool) -> Iterator[str]:
    for opinion in opinions:
        if opinion.enforced:
            continue
        phrases = [each.describe() for each in opinion.effects if starting or not isinstance(each, Skip)]
        if words := ", ".join(filter(None, phrases)):
            yield f"'{opinion.policy}' would {words}"
