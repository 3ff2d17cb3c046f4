"""The Agent service in virtual time: schedules, step flow, history and alerts."""

import heapq
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from functools import partial
from itertools import count
from typing import Literal

from jobguard.embedded.tables import ServiceTables
from jobguard.model.decision import Decision, Verdict
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, VERDICT
from jobguard.model.job import NEVER, ON_FAILURE, ON_SUCCESS, QUIT_SUCCESS, Job, Step
from jobguard.model.run import AGENT_CANCELLED, AGENT_FAILED, AGENT_SUCCEEDED
from jobguard.model.schedule import AGENT_START, IDLE
from jobguard.model.times import SECOND
from jobguard.store.store import Store

Cache = Literal["live", "at_start"]
Process = Generator[timedelta, None, tuple[bool, str]]
"""A step at work: it yields each stretch of time that it takes, and returns its success and its output."""
Flow = Generator[timedelta, None, None]
"""A run in hand, which yields each stretch of time that it takes."""
RUN_GOES_ON, EVENT, SWEEP, SCHEDULED_START = range(4)
"""The order of things that happen at the same instant."""
_QUIET_AFTER_RUN = timedelta(seconds=5)
_MOST_STEPS = 10_000
_OUTCOMES = {
    AGENT_FAILED: "The job failed.",
    AGENT_SUCCEEDED: "The job succeeded.",
    AGENT_CANCELLED: "The job was stopped.",
}


@dataclass
class AgentRun:
    job: Job
    start: datetime
    end: datetime | None = None
    succeeded: bool = False
    alerted: bool = False
    cancelled: bool = False
    verdict: Verdict | None = None
    decision: Decision | None = None
    """The latest run keeps what its check decided."""
    output: dict[str, str] = field(default_factory=dict)
    """What each step that ran printed, by its name."""

    @property
    def result(self) -> str:
        if self.cancelled:
            return "stopped"
        if self.output.keys() - {CHECK, VERDICT}:
            return "succeeded" if self.succeeded else "failed"
        return "skipped" if self.succeeded else "guard_error"


class Agent:
    def __init__(
        self, store: Store, now: datetime, zone: tzinfo, set_clock: Callable[[datetime], None], cache: Cache = "live"
    ) -> None:
        """`set_clock` makes the store agree on the time. With `at_start`, a run ignores changes made during it."""
        self.store, self.now, self.zone = store, now, zone
        self.tables = ServiceTables(store.backend, zone)
        self.runs: list[AgentRun] = []
        self.jobs: dict[str, Job] = {}
        self._set_clock, self._cache = set_clock, cache
        self._execute: Callable[[AgentRun, Step], Process]
        self._agenda: list[tuple[datetime, int, int, Callable[[], None]]] = []
        self._order = count()
        self._versions: dict[str, int] = {}
        self._due: dict[str, datetime | None] = {}
        self._free_from: dict[str, datetime] = {}
        self._running: dict[str, tuple[AgentRun, Flow]] = {}
        self._closes = now
        self.is_stopped = False
        set_clock(now)

    def boot(self, job_ids: Iterable[str], execute: Callable[[AgentRun, Step], Process]) -> None:
        """Take charge of some jobs, and start those that are scheduled for when Agent starts."""
        self._execute = execute
        self.take_charge(job_ids)
        self.start_all(AGENT_START)

    def take_charge(self, job_ids: Iterable[str]) -> None:
        self._versions |= dict.fromkeys(job_ids, -1)
        self.reload()

    def stop(self) -> None:
        """Nothing starts until `restart`. The runs in hand are cancelled, as in an orderly shutdown."""
        self.is_stopped = True
        for job_id in list(self._running):
            self._cancel(job_id)

    def restart(self) -> None:
        """Starts that fell due meanwhile are not made up."""
        if not self.is_stopped:
            return
        self.is_stopped = False
        self.tables.new_session(self.now)
        self._due.clear()
        for job_id in self.jobs:
            self._plan(job_id)
        self.start_all(AGENT_START)

    def start_all(self, freq_type: int = IDLE) -> None:
        """Start the jobs that wait for the server to be idle, or for Agent to start."""
        for job in self.jobs.values():
            if job.enabled and any(each.enabled and each.freq_type == freq_type for each in job.schedules):
                self._push(self.now, SCHEDULED_START, partial(self._start, job.job_id))

    def at(self, when: datetime, action: Callable[[], object], order: int = EVENT) -> None:
        """Do something from outside at a time, and then notice what it changed."""

        def act() -> None:
            action()
            self._notice_changes()

        self._push(when, order, act)

    def run_until(self, end: datetime, *, finish: bool = True) -> None:
        """No run starts at or after `end`. With `finish`, the runs in hand then go on to their own ends."""
        self._closes = end
        self._notice_changes()
        later = []
        while self._agenda and (self._agenda[0][0] <= end or (finish and self._running)):
            entry = when, order, _, action = heapq.heappop(self._agenda)
            is_past_the_end = when >= end if order == SCHEDULED_START else when > end
            if is_past_the_end and order != RUN_GOES_ON:
                later.append(entry)
                continue
            self._move_to(when)
            action()
        for entry in later:
            heapq.heappush(self._agenda, entry)
        self._move_to(end)

    def run_now(self, job_id: str, start: datetime, step_id: int | None = None) -> AgentRun:
        """Set the clock, even back, and run one job from start to end while nothing else happens."""
        for wait in self.begin_now(job_id, start, step_id):
            self._move_to(self.now + wait)
        return self.runs[-1]

    def begin_now(self, job_id: str, start: datetime, step_id: int | None = None) -> Flow:
        """For a caller that moves the run on by itself."""
        self.now = start
        self._set_clock(start)
        self.reload(job_id)
        if job_id not in self.jobs:
            raise JobguardError("The job has been deleted.")
        if job_id in self._running:
            raise JobguardError("The job is running already.")
        return self._begin(job_id, step_id)

    def take_stop_requests(self) -> None:
        for job_id in self.tables.stop_requests() if self._running else ():
            if job_id in self._running:
                self._cancel(job_id)

    def _move_to(self, when: datetime) -> None:
        if when > self.now:
            self.now = when
            self._set_clock(when)

    def _push(self, when: datetime, order: int, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (when, order, next(self._order), action))

    def _notice_changes(self) -> None:
        self.reload()
        self.take_stop_requests()
        for job_id in self.tables.start_requests():
            self._start(job_id)

    def start_at_step(self, job_id: str, step_id: int) -> None:
        """As `sp_start_job @step_name` does."""
        self._start(job_id, step_id)

    def reload(self, only: str | None = None) -> None:
        """Read again the jobs that have changed, as Agent does when a procedure notifies it."""
        versions = self.tables.versions(only)
        for job_id in [only] if only else list(self._versions):
            if job_id not in versions:
                self._versions.pop(job_id, None)
                self.jobs.pop(job_id, None)
            elif versions[job_id] != self._versions[job_id]:
                self._versions[job_id] = versions[job_id]
                self.jobs[job_id] = self.store.snapshot(job_id=job_id).job
                self._plan(job_id)

    def _plan(self, job_id: str) -> None:
        job, due = self.jobs[job_id], None
        if job.enabled and job_id not in self._running:
            due = job.next_start(max(self.now, self._free_from.get(job_id, self.now)), self.zone)
        if due and due != self._due.get(job_id):
            self._push(due, SCHEDULED_START, partial(self._start_if_due, job_id, due))
        self._due[job_id] = due

    def _start_if_due(self, job_id: str, due: datetime) -> None:
        if self._due.get(job_id) == due:
            self._start(job_id)

    def _start(self, job_id: str, step_id: int | None = None) -> None:
        if job_id in self.jobs and job_id not in self._running and self.now < self._closes and not self.is_stopped:
            self._go_on(self._begin(job_id, step_id))

    def _begin(self, job_id: str, step_id: int | None = None) -> Flow:
        self._due[job_id] = None
        if self.runs:
            self.runs[-1].decision = None
        self.runs.append(run := AgentRun(self.jobs[job_id], self.now))
        self._running[job_id] = run, self._flow(run, step_id or run.job.start_step)
        return self._running[job_id][1]

    def _go_on(self, flow: Flow) -> None:
        if (wait := next(flow, None)) is not None:
            self._push(self.now + wait, RUN_GOES_ON, partial(self._go_on, flow))

    def _cancel(self, job_id: str) -> None:
        run, flow = self._running[job_id]
        flow.close()
        run.cancelled, run.succeeded = True, False
        self._finish(run)

    def _flow(self, run: AgentRun, step_id: int | None) -> Flow:
        job_id = run.job.job_id
        self.tables.started(job_id, self.now)
        for _ in range(_MOST_STEPS):
            step = next((each for each in self._seen_by(run).steps if each.step_id == step_id), None)
            if step is None:
                break
            began = self.now
            succeeded, run.output[step.name] = yield from self._execute(run, step)
            self.tables.log(job_id, (step.step_id, step.name), succeeded, (began, self.now), run.output[step.name])
            route = step.on_success if succeeded else step.on_fail
            step_id, run.succeeded = step.target(route), route.action == QUIT_SUCCESS
        else:
            raise JobguardError(f"The steps of the job '{run.job.name}' go round in a circle.")
        self._finish(run)

    def _seen_by(self, run: AgentRun) -> Job:
        return self.jobs.get(run.job.job_id, run.job) if self._cache == "live" else run.job

    def _finish(self, run: AgentRun) -> None:
        """Agent alerts nobody to a cancelled run."""
        job, outcome = self._seen_by(run), NEVER if run.cancelled else ON_SUCCESS if run.succeeded else ON_FAILURE
        emailed, paged = (alert.operator_id if alert.level & outcome else 0 for alert in (job.email, job.page))
        run.end, run.alerted = self.now, bool(emailed or paged) and not run.succeeded
        status = AGENT_CANCELLED if run.cancelled else int(run.succeeded)
        self.tables.log(
            job.job_id, (0, "(Job outcome)"), status, (run.start, self.now), _OUTCOMES[status], (emailed, paged)
        )
        del self._running[job.job_id]
        self._free_from[job.job_id] = self.now + _QUIET_AFTER_RUN + SECOND * (self.now.microsecond > 0)
        if job.job_id in self.jobs and job.delete_level & outcome:
            self.store.delete_job(job.job_id)
            self.reload(job.job_id)
        elif job.job_id in self.jobs:
            self._plan(job.job_id)
