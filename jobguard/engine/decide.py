"""`decide`: from a snapshot and policies to a decision, with no I/O and no clock."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from jobguard.engine import queueing
from jobguard.engine.faults import lasting_faults, missed_alert, note_faults, rewiring
from jobguard.engine.ledger import CLOCK_SLACK, catch_up
from jobguard.engine.opinions import Answer, Selected, Selection, copies_of, notify_of, remember
from jobguard.engine.overrides import setting_changes
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import error_route_changes, verdict_of
from jobguard.model import header
from jobguard.model.changes import Change
from jobguard.model.decision import Decision, Opinion, Verdict
from jobguard.model.effects.base import Plan
from jobguard.model.effects.skip import Skip
from jobguard.model.job import ON_SUCCESS
from jobguard.model.snapshot import Snapshot
from jobguard.model.state import FAILURES_KEPT


def decide(snapshot: Snapshot, selection: Selection, now: datetime, *, starting: bool = True) -> Decision:
    """Judge a start at `now`; or, if none is `starting`, find what a sweep should do at `now`."""
    caught = catch_up(snapshot, now if starting else None)
    situation = Situation(snapshot, caught)
    state, enrolment, notify = caught.state, situation.enrolment, notify_of(selection.policies)

    answers = _ask(situation, selection.policies, now, starting=starting)
    opinions = situation.opinions(answers, now)
    verdict = _judge(situation, opinions)
    plan = _merge(situation, answers, verdict, starting=starting)
    changes = tuple(_changes(situation, selection.policies, opinions, plan))

    faults = note_faults(state, lasting_faults(situation, selection.problems, answers, notify), starting=starting)
    missed = [missed_alert(run, situation, notify) for run in caught.missed]
    served_before = queueing.follow_polling(state, snapshot, caught.finished, selection.policies)
    _update_state(situation, answers, opinions, plan)
    copies = copies_of(answers, now)
    return Decision(
        job_id=snapshot.job.job_id,
        version=enrolment.version,
        verdict=verdict,
        start=now.astimezone(snapshot.server.zone) if starting else None,
        state=state,
        history_seen=caught.history_seen,
        policies=None if copies == enrolment.policies else copies,
        notify=notify,
        finished=tuple(caught.finished),
        notices=(*faults.new, *missed, *plan.notices),
        changes=changes,
        claims=tuple(plan.claims),
        opinions=tuple(opinions),
        warnings=faults.found,
        mended=faults.mended,
        served_before=served_before,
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


def _judge(situation: Situation, opinions: Sequence[Opinion]) -> Verdict:
    """The policies' verdict, unless acting on it would do harm in silence."""
    verdict = verdict_of(opinions, situation.enrolment.run_once)
    if verdict.action == "run" and not header.leads_to_work(situation.job) and (rewired := rewiring(situation)):
        return Verdict("error", rewired)
    if verdict.action == "skip" and situation.job.delete_level & ON_SUCCESS:
        return Verdict("error", "A skip would delete the job. Clear its automatic deletion.", verdict.policy)
    return verdict


def _merge(situation: Situation, answers: Sequence[Answer], verdict: Verdict, *, starting: bool) -> Plan:
    enforced = [each for each in answers if each.opinion.enforced]
    plan = Plan(
        situation.snapshot,
        situation.job,
        situation.queue,
        asked=[effect for each in enforced for effect in each.opinion.effects],
        starting=starting,
        runs=starting and verdict.action == "run",
        held=verdict.action == "skip" and not situation.enrolment.run_once,
    )
    for selected, opinion in enforced:
        for effect in opinion.effects:
            effect.merge(plan, selected.asker)
    return plan


def _changes(
    situation: Situation, policies: Sequence[Selected], opinions: Sequence[Opinion], plan: Plan
) -> Iterator[Change]:
    job = situation.snapshot.job
    yield from error_route_changes(job, situation.enrolment, opinions)
    yield from queueing.changes(job, situation.queue, policies)
    yield from plan.changes
    if not plan.job_goes:
        yield from setting_changes(situation.snapshot, plan.wants)


def _update_state(situation: Situation, answers: Sequence[Answer], opinions: Sequence[Opinion], plan: Plan) -> None:
    state = situation.state
    state.muted_from = plan.muted_from
    state.observed = "; ".join(_observations(opinions, starting=plan.starting)) or None
    del state.failures[:-FAILURES_KEPT]
    remember(state, answers)
    if plan.starting:
        state.let_past = [each.policy for each in opinions if each.skip()] if situation.enrolment.run_once else None


def _observations(opinions: Sequence[Opinion], *, starting: bool) -> Iterator[str]:
    for opinion in opinions:
        if opinion.enforced:
            continue
        phrases = [each.describe() for each in opinion.effects if starting or not isinstance(each, Skip)]
        if words := ", ".join(filter(None, phrases)):
            yield f"'{opinion.policy}' would {words}"
