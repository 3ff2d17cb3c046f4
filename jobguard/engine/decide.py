"""`decide`: from a snapshot and policies to a decision, with no I/O and no clock."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from jobguard.engine import merge, queueing
from jobguard.engine.facts import Facts, Record, moment
from jobguard.engine.ledger import CLOCK_SLACK, CaughtUp, catch_up
from jobguard.engine.opinions import Selected, Selection, ask
from jobguard.engine.overrides import as_configured
from jobguard.model import header
from jobguard.model.decision import PAUSE, Decision, Notice, Opinion, Verdict
from jobguard.model.effects import Claim, Mute, Notify, Remember, Skip
from jobguard.model.job import ON_SUCCESS
from jobguard.model.run import Run
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.model.state import FAILURES_KEPT, PolicyCopy, State
from jobguard.model.times import show


class Situation:
    """The facts about one job, ready to be put to its policies at any time."""

    def __init__(self, snapshot: Snapshot, caught: CaughtUp) -> None:
        self.snapshot, self.caught = snapshot, caught
        self.enrolment = snapshot.enrolment or Enrolment()
        self.job = as_configured(snapshot)
        self.queue = queueing.once_settled(snapshot, caught.finished)
        self._record, self._finished = Record.of(caught.state), tuple(caught.finished)
        resumed = self.enrolment.resumed
        self._resumed = resumed if resumed and resumed <= snapshot.server.now + CLOCK_SLACK else None

    def facts(self, selected: Selected, now: datetime, *, starting: bool) -> Facts:
        memory = self.caught.state.memory
        return Facts(
            job=self.job,
            now=now,
            zone=self.snapshot.server.zone,
            starting=starting,
            has_header=self.enrolment.header,
            run_once=self.enrolment.run_once,
            record=self._record,
            finished=self._finished,
            resumed=self._resumed,
            queue=self.queue,
            since=moment(selected.copy.since) or now,
            memory=dict(memory.get(selected.memory_key, ())) if memory else {},
            gathered=selected.gathered,
        )

    def opinions(self, policies: Sequence[Selected], now: datetime, *, starting: bool) -> list[Opinion]:
        """One opinion for each policy, in order, and then one for a pause in force."""
        opinions = [ask(each, self.facts(each, now, starting=starting)) for each in policies]
        until = self.enrolment.paused_until
        if until and now < until:
            opinions.append(Opinion(PAUSE, True, (Skip(self.enrolment.pause_reason or "paused", until),)))
        return opinions


def decide(snapshot: Snapshot, selection: Selection, now: datetime, *, starting: bool = True) -> Decision:
    """Judge a start at `now`; or, if none is `starting`, find what a sweep should do at `now`."""
    caught = catch_up(snapshot, now if starting else None)
    situation = Situation(snapshot, caught)
    state, enrolment, job = caught.state, situation.enrolment, snapshot.job
    policies = [_selected_by_now(each, snapshot.server.now) for each in selection.policies]
    opinions = situation.opinions(policies, now, starting=starting)
    for position, selected in enumerate(policies):
        if fault := queueing.misfit(selected, snapshot):
            fault += ". Run `jobguard attach` on the job again."
            opinions[position] = opinions[position]._replace(fault=fault, forbids=True)
    verdict = merge.verdict_of(opinions, enrolment.run_once)
    asked = [
        (selected, effect)
        for selected, opinion in zip(policies, opinions, strict=False)
        if opinion.enforced
        for effect in opinion.effects
    ]

    rewired = header.rewired(job, enrolment.start_step) if enrolment.header and job.steps else None
    rewired = rewired and f"The steps were rewired: {rewired}. Run `jobguard attach` on the job again."
    if rewired and verdict.action == "run" and not header.leads_to_work(job):
        verdict = Verdict("error", rewired)
    if verdict.action == "skip" and situation.job.delete_level & ON_SUCCESS:
        verdict = Verdict("error", "A skip would delete the job. Clear its automatic deletion.", verdict.policy)

    notify = notify_of(policies)
    faults = [f"Policy '{each.policy}': {each.fault}" for each in opinions if each.fault]
    troubles = [Notice("policy_error", text, notify, shared=True) for text in (*selection.problems, *faults)]
    troubles += [Notice("rewired", rewired, notify)] if rewired else []
    troubles += (
        [Notice("stranded", queueing.STRANDED, notify)] if queueing.is_stranded(situation.queue, policies) else []
    )
    notices = [notice for notice in troubles if notice.text not in state.problems + state.sweep_problems]
    notices += [_missed_alert(run, snapshot, notify) for run in caught.missed]
    notices += [merge.notice_from(by, each.kind, each.text) for by, each in asked if isinstance(each, Notify)]

    held = verdict.action == "skip" and not enrolment.run_once
    changes = [
        *merge.route_changes(job, enrolment, merge.on_error_of(enrolment.on_error, opinions)),
        *queueing.changes(job, situation.queue, asked, policies),
        *merge.setting_changes(snapshot, situation.job, situation.queue, asked, starting=starting, held=held),
    ]

    warnings = [notice.text for notice in troubles]
    state.muted_from = min((each.after for _, each in asked if isinstance(each, Mute)), default=None)
    state.observed = "; ".join(_observations(opinions, starting)) or None
    del state.failures[:-FAILURES_KEPT]
    remember(state, policies, opinions)
    if starting:
        state.waived = [each.policy for each in opinions if each.skip] if enrolment.run_once else None
    mended = _note_faults(state, warnings, starting=starting)
    served_before = queueing.follow_polling(state, snapshot, caught.finished, policies)
    copies = copies_of(policies, opinions, now)
    runs = starting and verdict.action == "run"
    return Decision(
        job_id=job.job_id,
        version=enrolment.version,
        verdict=verdict,
        start=now.astimezone(snapshot.server.zone) if starting else None,
        state=state,
        history_seen=caught.history_seen,
        policies=None if copies == enrolment.policies else copies,
        notify=notify,
        finished=tuple(caught.finished),
        notices=tuple(notices),
        changes=tuple(changes),
        claims=tuple(each for _, each in asked if runs and isinstance(each, Claim)),
        opinions=tuple(opinions),
        warnings=tuple(warnings),
        mended=mended,
        served_before=served_before,
    )


def notify_of(policies: Sequence[Selected]) -> str | None:
    """Who hears of faults that belong to no one policy."""
    return next(filter(None, (each.policy.notify for each in policies if each.enforced and each.policy)), None)


def copies_of(
    policies: Sequence[Selected], opinions: Sequence[Opinion], now: datetime | None
) -> tuple[PolicyCopy, ...]:
    """The last good copy to store. A policy that has not selected the job before does so from `now`."""
    since = now.timestamp() if now else None
    return tuple(
        PolicyCopy(*selected.copy[:3], selected.copy.since or since, opinion.forbids)
        for selected, opinion in zip(policies, opinions, strict=False)
    )


def _selected_by_now(selected: Selected, now: datetime) -> Selected:
    """The clock may have been ahead when the policy first selected the job."""
    if selected.copy.since is None or selected.copy.since <= now.timestamp() + CLOCK_SLACK.total_seconds():
        return selected
    return selected._replace(copy=selected.copy._replace(since=now.timestamp()))


def _note_faults(state: State, found: list[str], *, starting: bool) -> tuple[str, ...]:
    """Record the faults that a check or a sweep found, and return those that have ended."""
    known = [*state.problems, *state.sweep_problems]
    if starting:
        state.problems = found
        state.sweep_problems = [each for each in state.sweep_problems if each in found]
    else:
        # A sweep may read files that the check cannot, so it speaks only for the faults that it has met itself.
        state.problems = [each for each in state.problems if each in found or each not in state.sweep_problems]
        state.sweep_problems = found
    return tuple(each for each in dict.fromkeys(known) if each not in state.problems + state.sweep_problems)


def _missed_alert(run: Run, snapshot: Snapshot, notify: str | None) -> Notice:
    started = show(run.started, snapshot.server.zone)
    failed = "may have failed (its outcome is lost)" if run.result == "unknown" else "failed"
    return Notice("missed_alert", f"The run that started at {started} {failed} while alerts were still off.", notify)


def remember(state: State, policies: Sequence[Selected], opinions: Sequence[Opinion]) -> None:
    """Keep the memory of each policy that still selects the job."""
    memory = {}
    for selected, opinion in zip(policies, opinions, strict=False):
        kept = state.memory and state.memory.get(selected.memory_key)
        for effect in opinion.effects:
            if isinstance(effect, Remember):
                kept = dict(effect.memory)
        if kept:
            memory[selected.memory_key] = kept
    state.memory = memory


def _observations(opinions: Sequence[Opinion], starting: bool) -> Iterator[str]:
    for opinion in opinions:
        if not opinion.enforced:
            shown = [each for each in opinion.effects if starting or not isinstance(each, Skip)]
            if words := ", ".join(filter(None, map(describe_effect, shown))):
                yield f"'{opinion.policy}' would {words}"


def describe_effect(effect: object) -> str | None:
    """An effect as a verb phrase; None for one that a person has no need to see."""
    if isinstance(effect, Skip):
        return f"skip ({effect.reason})"
    if isinstance(effect, Notify):
        return f"send {effect.kind}"
    return {
        "Mute": "mute alerts",
        "Disable": "disable the job",
        "Delete": "delete the job",
        "MoveSchedule": "move a schedule",
        "SwitchSchedule": "switch a schedule",
        "Sleep": "switch the schedule off",
        "Claim": "claim requests",
    }.get(type(effect).__name__)
