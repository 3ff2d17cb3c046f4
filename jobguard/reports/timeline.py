"""The figures behind `report`: for each job, its runs and what held it back, in seconds from the start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from jobguard.engine.opinions import Selected
from jobguard.engine.policy import keeps_hours
from jobguard.engine.situation import Situation
from jobguard.model.decision import NO_OBJECTION, PAUSE
from jobguard.model.snapshot import Server
from jobguard.model.times import SECOND
from jobguard.reports.ahead import AHEAD, Hours, Planner, Span
from jobguard.reports.observing import Observer, observers
from jobguard.reports.status import Status, Surveyed, survey
from jobguard.runtime.guard import Guard
from jobguard.store.rows import LoggedAction, RunFilter, SlicedRuns

SLICES = 672
"""A week in quarters of an hour. Runs that start in the same slice are drawn as one."""
_MOST_ACTIONS = 1_000_000
_NOT_RESULTS = ("running", "paused", "delayed", "observed")


class Mark(NamedTuple):
    kind: str
    """A run's result, or one of `_NOT_RESULTS`. In the week ahead it is `planned` or `barred`."""
    began: int
    ended: int
    runs: int = 1
    note: str = ""


class Lane(NamedTuple):
    status: Status
    marks: list[Mark]
    ahead: list[Mark]
    hours: Hours
    """When its windows are shut. Jobs with the same windows share one."""

    def totals(self) -> dict[str, int]:
        """How many finished runs had each result."""
        totals: dict[str, int] = {}
        for mark in self.marks:
            if mark.kind not in _NOT_RESULTS:
                totals[mark.kind] = totals.get(mark.kind, 0) + mark.runs
        return totals


class Timeline(NamedTuple):
    server: Server
    start: datetime
    lanes: list[Lane]
    observers: list[Observer]
    troubles: list[str]

    @property
    def seconds(self) -> int:
        return (self.server.now - self.start) // SECOND


def timeline(guard: Guard, period: timedelta) -> Timeline:
    surveyed = survey(guard)
    server, jobs = surveyed.server, surveyed.jobs
    start = server.now.replace(microsecond=0) - period
    slice_seconds = max(1, period // SECOND // SLICES)
    sliced, observed = guard.store.timeline(start, slice_seconds)
    runs: dict[str, list[SlicedRuns]] = defaultdict(list)
    for row in sliced:
        runs[row.job_id].append(row)
    actions: dict[str, list[LoggedAction]] = defaultdict(list)
    for action in reversed(guard.store.actions(_MOST_ACTIONS, RunFilter())):
        actions[action.job_id].append(action)

    planner, lanes, policies_of = Planner(server, start), [], {}
    for job in jobs:
        job_id = job.snapshot.job.job_id
        policies = policies_of[job_id] = guard.select(job.snapshot).policies
        enforced = [each for each in policies if each.enforced and not job.status.unguarded]
        of_job = _Marks(job, enforced, start)
        marks = [
            *of_job.runs(runs[job_id], slice_seconds),
            *of_job.pauses(actions[job_id]),
            *of_job.delays(runs[job_id]),
        ]
        hours = planner.hours(enforced)
        lanes.append(Lane(job.status, marks, list(of_job.ahead(planner, hours)), hours))
    return Timeline(server, start, lanes, observers(jobs, policies_of, observed), surveyed.troubles())


class _Marks:
    """The marks of one job."""

    def __init__(self, job: Surveyed, enforced: Sequence[Selected], start: datetime) -> None:
        self._job, self._start, self._now = job, start, job.snapshot.server.now
        self._windows = {each.name for each in enforced if keeps_hours(each.policy)}
        self._delay = self._delay_in_force([each for each in enforced if each.name not in self._windows])

    def runs(self, rows: Sequence[SlicedRuns], slice_seconds: int) -> Iterator[Mark]:
        marks = [Mark(row.result, row.began, row.ended, row.runs, _note(row)) for row in rows]
        marks += [Mark("observed", row.began, row.ended, row.runs, row.observed) for row in rows if row.observed]
        yield from _joined(sorted(marks), slice_seconds)
        for run in self._job.caught.finished if self._job.status.attached else ():
            if run.ended >= self._start:
                yield Mark(run.result, self._at(run.started), self._at(run.ended))
        if since := self._job.status.running_since:
            yield Mark("running", self._at(since), self._at(self._now))

    def pauses(self, actions: Sequence[LoggedAction]) -> Iterator[Mark]:
        """`actions` are oldest first."""
        paused_until, ended_at = self._job.status.paused_until, None
        for action in reversed(actions):
            if action.action in ("resume", "detach"):
                ended_at = action.done_at
            elif action.action == "pause" and action.paused_until:
                # A pause that gave the job's name outlasts a resume that gave a pattern.
                still_holds = action.paused_until == paused_until and action.reason == self._job.status.pause_reason
                end = action.paused_until if still_holds or not ended_at else min(action.paused_until, ended_at)
                if end > self._start:
                    yield Mark(
                        "paused", self._at(action.done_at), self._at(end), 1, f"{action.done_by}: {action.reason}"
                    )

    def delays(self, rows: Sequence[SlicedRuns]) -> Iterator[Mark]:
        """From a failure, for as long as a policy then skipped the job's starts, or until it next ran."""
        delay, failed_at = None, None
        for row in sorted(rows, key=lambda each: each.began):
            if row.result != "skipped":
                if delay:
                    yield delay._replace(ended=max(delay.began, min(delay.ended, row.began)))
                delay, failed_at = None, row.ended if row.result in ("failed", "stopped") else None
            elif row.held_until and failed_at is not None and row.policy not in (PAUSE, *self._windows):
                delay = Mark("delayed", failed_at, row.held_until, 1, _note(row))
        if delay and not self._delay:
            yield delay._replace(ended=min(delay.ended, self._at(self._now)))
        if self._delay:
            yield self._delay

    def ahead(self, planner: Planner, hours: Hours) -> Iterator[Mark]:
        snapshot, status, state = self._job.snapshot, self._job.status, self._job.caught.state
        if not status.enabled or snapshot.queue:
            return
        hold = None
        if status.paused_until and not status.unguarded:
            hold = Span(self._now, status.paused_until, f"paused: {status.pause_reason}")
        if self._delay and not (hold and self._at(hold.end) >= self._delay.ended):
            hold = Span(self._now, self._start + self._delay.ended * SECOND, self._delay.note)
        usual = sorted(state.lengths)[len(state.lengths) // 2] if state.lengths else 0
        for began, ended, why_not in planner.starts(snapshot.as_configured(), hours, hold):
            runs = 1 if began == ended else 0
            yield (
                Mark("barred", began, ended, runs, why_not) if why_not else Mark("planned", began, ended + usual, runs)
            )

    def _delay_in_force(self, policies: Sequence[Selected]) -> Mark | None:
        failures = self._job.caught.state.failures
        if not (self._job.status.streak and failures):
            return None
        foreseeing = [each for each in policies if each.policy and each.policy.answers_ahead()]
        answers = Situation(self._job.snapshot, self._job.caught).ask(foreseeing, self._now, starting=True)
        skips = [(skip.until, each.name, skip.reason) for each, said in answers if (skip := said.skip()) and skip.until]
        if not skips:
            return None
        until, policy, reason = max(skips)
        end = self._at(min(until, self._now + AHEAD))
        return Mark("delayed", round(failures[-1] - self._start.timestamp()), end, 1, f"{policy}: {reason}")

    def _at(self, moment: datetime) -> int:
        return (moment - self._start) // SECOND


def _note(row: SlicedRuns) -> str:
    reason = None if row.reason == NO_OBJECTION else row.reason
    if reason and row.policy:
        reason = f"{'paused' if row.policy == PAUSE else row.policy}: {reason}"
    return "; ".join(filter(None, [reason, row.observed]))


def _joined(marks: Iterable[Mark], slice_seconds: int) -> Iterator[Mark]:
    """Slices that are each full of runs, and follow each other, become one mark."""
    last = None
    for mark in marks:
        is_alike = last and (last.kind, last.note) == (mark.kind, mark.note) and min(last.runs, mark.runs) > 1
        if last and is_alike and mark.began - last.ended < slice_seconds:
            last = last._replace(ended=max(last.ended, mark.ended), runs=last.runs + mark.runs)
            continue
        if last:
            yield last
        last = mark
    if last:
        yield last
