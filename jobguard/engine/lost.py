"""Starts that did no work: which were lost, which a policy has deferred, and when they are settled."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from functools import partial

from jobguard.engine.facts import moment
from jobguard.engine.isolation import isolated
from jobguard.engine.ledger import CLOCK_SLACK
from jobguard.engine.opinions import Answer, Selected
from jobguard.engine.policy import Policy, keeps_hours
from jobguard.engine.situation import Situation
from jobguard.model.changes import Notice
from jobguard.model.decision import Opinion, Verdict
from jobguard.model.effects.skip import Skip
from jobguard.model.errors import JobguardError
from jobguard.model.job import Job
from jobguard.model.run import Objection
from jobguard.model.state import LOST, State
from jobguard.model.times import SECOND

START_TAKES = timedelta(minutes=2)
"""A start that the sweep meant to make, and that has not shown in so long, was not made."""
_STARVED_FOR = timedelta(days=45)


def bring_up_to_date(situation: Situation, policies: Sequence[Selected]) -> None:
    """Takes in what has happened since the last decision, before any policy is asked."""
    state, now = situation.state, situation.snapshot.server.now
    _note_role(situation, policies)
    if state.last_start and state.last_start > (now + CLOCK_SLACK).timestamp():
        state.last_start = now.timestamp()
        state.lost = {key: [min(each, now.timestamp()) for each in times] for key, times in state.lost.items()}
    makers = [each for each in policies if each.policy and each.policy.makes_up_starts]
    if makers and (start := _due_while_agent_was_stopped(situation, makers)):
        _add(state, LOST, start)
    for run in situation.caught.finished:
        is_unseen = state.last_start is None or run.started.timestamp() > state.last_start
        if run.was_work:
            _settle(state, run.started)
        elif is_unseen and run.result == "skipped" and run.run_id and not made_by_the_sweep(state, run.started):
            # With no check of either kind, the verdict step held it for a pause.
            row = situation.checked_in_sql(run)
            skips = [each for each in row.objections or () if each.verdict == "skip"] if row else []
            _note_skips(state, policies, [(each.policy, each) for each in skips], run.started)
        if is_unseen:
            _saw_start(state, run.started)
    for row in situation.snapshot.open_runs[-1:]:
        if row.verdict == "run":
            _settle(state, row.started)
    has_no_work = state.standby or (situation.queue is not None and not situation.queue.open)
    if state.lost and (has_no_work or not makers):
        state.lost = {}


def note_start(
    situation: Situation, answers: Sequence[Answer], opinions: Sequence[Opinion], verdict: Verdict, start: datetime
) -> None:
    state = situation.state
    is_kept = any(each.selected.policy and each.selected.policy.makes_up_starts for each in answers)
    if verdict.action == "run":
        _settle(state, start)
    elif verdict.action == "skip" and is_kept and not state.standby and not made_by_the_sweep(state, start):
        skips = [
            (each.policy, skip) for each in opinions if each.enforced for skip in each.effects if isinstance(skip, Skip)
        ]
        _note_skips(state, [each.selected for each in answers], skips, start)
    _saw_start(state, start)


def _note_skips(
    state: State, policies: Sequence[Selected], skips: Sequence[tuple[str, Skip | Objection]], start: datetime
) -> None:
    """A skip that says that no work was lost outweighs the rest, and a loss outweighs a deferral."""
    if all(skip.lost for _, skip in skips):
        deferrers = {policy for policy, _ in skips} if all(skip.deferred for _, skip in skips) else set()
        for key in [each.memory_key for each in policies if each.name in deferrers] or [LOST]:
            _add(state, key, start)


def made_by_the_sweep(state: State, start: datetime) -> bool:
    return _follows(start, state.start_asked)


def _follows(start: datetime, asked_at: float | None) -> bool:
    asked = moment(asked_at)
    return asked is not None and -CLOCK_SLACK <= start - asked < START_TAKES


def starved(situation: Situation, answers: Sequence[Answer], now: datetime, notify: str | None) -> Iterator[Notice]:
    """For a start that is being skipped."""
    state, job = situation.state, situation.job
    shut = [each for each, opinion in answers if each.enforced and keeps_hours(each.policy) and opinion.skip()]
    if not shut or state.told_starved or not job.enabled:
        return
    facts, earliest, latest = situation.facts(shut[0], now, starting=True), now + SECOND, now + _STARVED_FOR
    coming = job.next_start(earliest, facts.zone)
    if coming and coming <= latest and facts.first_due(earliest, latest) is None:
        state.told_starved = True
        text = (
            f"The policy '{shut[0].name}' skipped this start, and every scheduled start in the next "
            f"{_STARVED_FOR.days} days is also outside the job's allowed hours. Change its schedule or its windows."
        )
        yield Notice("starved", text, shut[0].asker.notify or notify)


def _note_role(situation: Situation, policies: Sequence[Selected]) -> None:
    """A policy that cannot be asked leaves the role as it was last seen."""
    state, now, stands_by = situation.state, situation.snapshot.server.now, False
    for each in policies:
        policy = each.policy
        if policy is None or not each.enforced or type(policy).stands_by is Policy.stands_by:
            continue
        answer = bool(state.standby)
        if each.fault is None:
            with suppress(JobguardError):
                answer = isolated(
                    type(policy).__module__, partial(policy.stands_by, situation.facts(each, now, starting=False))
                )
        stands_by |= bool(answer)
    if state.standby and not stands_by:
        state.active_since = now.timestamp()
    state.standby = stands_by or None


def _due_while_agent_was_stopped(situation: Situation, makers: Sequence[Selected]) -> datetime | None:
    """The last start that fell due before Agent started, and after everything that shows that it was up."""
    state, server, job = situation.state, situation.snapshot.server, situation.snapshot.job
    if server.agent_started is None or not job.enabled or server.agent_started > server.now:
        return None
    selected = min(each.copy.since or server.now.timestamp() for each in makers)
    seen = [selected, state.last_start, state.active_since, state.last_work[1] if state.last_work else None]
    earlier_runs = [run.ended for run in situation.caught.finished if run.started < server.agent_started]
    since = max(filter(None, [*map(moment, seen), *earlier_runs, server.agent_last_seen, job.modified]))
    return _last_start(job, since + SECOND, server.agent_started, server.zone) if since < server.agent_started else None


def _last_start(job: Job, earliest: datetime, before: datetime, zone: tzinfo) -> datetime | None:
    """Found by halving the period, which may hold thousands of starts."""
    last, probe, latest = None, earliest, before
    while probe < latest:
        start = job.next_start(probe, zone)
        if start and start < before:
            last, earliest = start, start + SECOND
        else:
            latest = probe
        probe = earliest + (latest - earliest) // 2 // SECOND * SECOND
    return last


def _add(state: State, key: str, start: datetime) -> None:
    times = [*state.lost.get(key, ()), start.timestamp()]
    state.lost[key] = [min(times), max(times)]


def _settle(state: State, work_began: datetime) -> None:
    # A job that works only when the sweep makes its starts up is told of once, not after each of them.
    if not (made_by_the_sweep(state, work_began) or _follows(work_began, state.last_made_start)):
        state.told_starved = None
    if state.lost:
        state.lost = {key: times for key, times in state.lost.items() if times[1] > work_began.timestamp()}


def _saw_start(state: State, start: datetime) -> None:
    state.last_start = start.timestamp()
    if state.start_asked and start.timestamp() >= state.start_asked - CLOCK_SLACK.total_seconds():
        state.last_made_start, state.start_asked, state.start_reason = state.start_asked, None, None
