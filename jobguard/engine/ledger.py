"""Brings a job's record up to date with the runs that ended since the last decision."""

import heapq
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from jobguard.engine.facts import Record
from jobguard.model.header import CHECK, VERDICT
from jobguard.model.run import AGENT_CANCELLED, AGENT_FAILED, AGENT_SUCCEEDED, AgentOutcome, OpenRun, Result, Run
from jobguard.model.settings import EMAIL, ENABLED, PAGE
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.model.state import LENGTHS_KEPT, State
from jobguard.model.times import from_msdb, past_instant, seconds_of, to_msdb, wall

# The start tokens and the history row are written by different parts of Agent.
_SAME_START = timedelta(seconds=2)
_WORK, _MOST_UNCHECKED = ("succeeded", "failed", "cancelled"), 100
CLOCK_SLACK = timedelta(seconds=5)
"""A time that is further ahead than this was written while the clock was wrong."""


class CaughtUp(NamedTuple):
    state: State
    finished: list[Run]
    missed: list[Run]
    """Failures that nobody was told of because jobguard had the alerts off by mistake."""
    history_seen: int
    unchecked: Mapping[Run, Record] = {}
    """The latest work that had no check, each with the job's record as it began."""


def catch_up(snapshot: Snapshot, start: datetime | None = None) -> CaughtUp:
    """`start` is the run now starting, which proves that every earlier one has ended."""
    enrolment = snapshot.enrolment or Enrolment()
    state = State.read(enrolment.state)
    if snapshot.override(EMAIL) or snapshot.override(PAGE):
        state.silenced_until = snapshot.server.now.timestamp()
    elif state.muted_from is not None and enrolment.incident_since:  # The verdict step lifted the mute then.
        state.silenced_until = enrolment.incident_since.timestamp()
    enabled_again = snapshot.job.enabled and snapshot.override(ENABLED) is not None
    waiting = list(snapshot.open_runs)
    finished = [_finish(outcome, waiting, snapshot) for outcome in _unseen(snapshot, state, enrolment.history_seen)]
    latest = start or (finished[-1].started if finished else None)
    if latest and snapshot.job.running_since:
        latest = min(latest, snapshot.job.running_since - _SAME_START)
    future = snapshot.server.now + CLOCK_SLACK
    if lost := [_lost(row) for row in waiting if latest and not latest <= row.started <= future]:
        finished = list(heapq.merge(lost, finished, key=lambda run: run.started))
    missed, unchecked, recent = [], {}, finished[-_MOST_UNCHECKED:]
    for run in finished:
        if enabled_again and run.started >= snapshot.job.modified and run.result != "skipped":
            enabled_again = False
            reset_streak(state)
        if _alert_was_lost(run, state):
            missed.append(run)
        if run.run_id is None and run.result in _WORK and run.started >= recent[0].started:
            unchecked[run] = Record.of(state)
        count_run(state, run)
    if enabled_again:
        reset_streak(state)
    _bring_back_from_the_future(state, snapshot.server.now, enrolment.resumed)
    seen = snapshot.history[-1].instance_id if snapshot.history else enrolment.history_seen
    return CaughtUp(state, finished, missed, seen, unchecked)


def count_run(state: State, run: Run) -> None:
    if run.was_work:
        state.last_work = [run.started.timestamp(), run.ended.timestamp(), run.result]
    if run.result == "succeeded":
        reset_streak(state)
        state.success_began, state.last_success = run.started.timestamp(), run.ended.timestamp()
        state.lengths = [*state.lengths, round((run.ended - run.started).total_seconds())][-LENGTHS_KEPT:]
    elif run.is_failure:
        state.streak += 1
        state.failures.append(run.ended.timestamp())


def reset_streak(state: State) -> None:
    state.streak_id += bool(state.streak)
    state.streak = 0


def _bring_back_from_the_future(state: State, now: datetime, resumed: datetime | None) -> None:
    """What is dated in the future happened by now, and is taken to have come before a `resume` that is new."""
    latest, future = now.timestamp(), (now + CLOCK_SLACK).timestamp()
    if resumed and resumed.timestamp() != state.resumed:
        state.resumed = resumed.timestamp()
        latest = min(latest, state.resumed)
    state.failures = [latest if each > future else each for each in state.failures]
    if state.last_success and state.last_success > future:
        state.success_began = state.last_success = latest
    if state.last_work and state.last_work[1] > future:
        state.last_work = [latest, latest, state.last_work[2]]
    if state.silenced_until and state.silenced_until > future:
        state.silenced_until = now.timestamp()


def _unseen(snapshot: Snapshot, state: State, history_seen: int) -> list[AgentOutcome]:
    """History, then the latest outcome if history has lost it. Each run is given once."""
    keys = [[outcome.run_date, outcome.run_time] for outcome in snapshot.history]
    counted = [*keys, state.read_last, state.last_outcome]
    # An id that has been seen already comes again after a reset, and then only a run's time says that it is new.
    now = list(to_msdb(wall(snapshot.server.now + CLOCK_SLACK, snapshot.server.zone)))
    latest = max((each for each in (state.read_last, state.last_outcome) if each and each <= now), default=[])
    outcomes = [
        outcome
        for outcome, key in zip(snapshot.history, keys, strict=True)
        if outcome.instance_id > history_seen or key > latest
    ]
    if outcomes and [outcomes[0].run_date, outcomes[0].run_time] == state.read_early:
        del outcomes[0]
    if keys:
        state.read_early, state.read_last = None, keys[-1]
    if last := snapshot.last_outcome:
        state.last_outcome = [last.run_date, last.run_time]
        if state.last_outcome not in counted:
            state.read_early = state.last_outcome
            outcomes.append(last)
    return outcomes


def _finish(outcome: AgentOutcome, waiting: list[OpenRun], snapshot: Snapshot) -> Run:
    """Join an outcome to its ledger row, which is taken out of `waiting`."""
    length = timedelta(seconds=seconds_of(outcome.duration))
    row = _row_of(outcome, waiting)
    if row is None:
        reading = from_msdb(outcome.run_date, outcome.run_time)
        started = past_instant(reading, snapshot.server.zone, snapshot.server.now - length)
        return Run(started, started + length, _result(outcome, worked=True), outcome.alerted)
    waiting.remove(row)
    return _with_stop(
        Run(row.started, row.started + length, _result(outcome, row.worked), outcome.alerted, row.run_id), row
    )


def _with_stop(run: Run, row: OpenRun) -> Run:
    """A run that ended by itself as it was being stopped keeps its own result."""
    if row.stop and run.result in ("cancelled", "unknown"):
        return run._replace(result="stopped", stop_is_failure=row.stop == "failure")
    return run


def _row_of(outcome: AgentOutcome, waiting: list[OpenRun]) -> OpenRun | None:
    for row in waiting:
        if row.run_time == outcome.run_time and row.run_date == outcome.run_date:
            return row
    reading = from_msdb(outcome.run_date, outcome.run_time)
    return next((row for row in waiting if abs(from_msdb(row.run_date, row.run_time) - reading) <= _SAME_START), None)


def _result(outcome: AgentOutcome, worked: bool | None) -> Result:
    if outcome.status == AGENT_CANCELLED:
        return "cancelled"
    if outcome.last_step is not None:
        worked = outcome.last_step not in (CHECK, VERDICT)
    if worked is None or outcome.status not in (AGENT_FAILED, AGENT_SUCCEEDED):
        return "unknown"
    if outcome.status == AGENT_SUCCEEDED:
        return "succeeded" if worked else "skipped"
    return "failed" if worked else "guard_error"


def _lost(row: OpenRun) -> Run:
    if row.outcome:
        ended = row.started + timedelta(seconds=seconds_of(row.outcome.duration))
        return _with_stop(Run(row.started, ended, _result(row.outcome, row.worked), run_id=row.run_id), row)
    result: Result = "unknown"
    if row.worked is False:
        result = "skipped" if row.verdict == "skip" else "guard_error"
    return _with_stop(Run(row.started, row.started, result, run_id=row.run_id), row)


def _alert_was_lost(run: Run, state: State) -> bool:
    """Agent may keep the settings that it read as a run began, so what is unknown counts as a lost alert."""
    silenced = state.silenced_until is not None and run.started.timestamp() <= state.silenced_until
    meant = state.muted_from is not None and state.streak >= state.muted_from
    return run.result in ("failed", "guard_error", "unknown") and silenced and not meant and not run.alerted
