"""How the embedded Agent runs each step: jobguard's own through the real code, and work by pretending."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta
from typing import Literal, Protocol

from jobguard.embedded.agent import Agent, AgentRun, Process
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.model.decision import Verdict, headline
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, DRAIN, VERDICT
from jobguard.model.job import Job, Step
from jobguard.model.times import to_msdb, wall
from jobguard.ondemand.drain import CANCELLED, LEASE_SECONDS, Drain
from jobguard.runtime.check import check
from jobguard.runtime.guard import Guard
from jobguard.setup.selftest import MISSING_PYTHON
from jobguard.store.queue import Lease, Queue, Result
from jobguard.store.rows import RunFilter

_TEND_EVERY = timedelta(seconds=LEASE_SECONDS / 2)
_LOOK_EVERY = timedelta(seconds=1)


class SimulatedWork(Protocol):
    def __call__(self, job: Job, step: Step, start: datetime, lease: Lease | None) -> tuple[timedelta, bool]:
        """How long a step of the job's own, or one request, takes, and whether it succeeds."""


class Subsystems:
    def __init__(self, agent: Agent, guard: Guard, simulated_work: SimulatedWork) -> None:
        self._agent, self._guard, self._simulated_work = agent, guard, simulated_work
        self.broken = False
        """While true, no step can start Python."""
        self.expects_cancels = False
        """While true, a drain looks for them each second, as a real one does, and not only as it renews."""

    def __call__(self, run: AgentRun, step: Step) -> Process:
        try:
            login = self._login(run.job, step)
            if step.name in (CHECK, DRAIN) and step.subsystem != "TSQL" and (self.broken or not _starts_jobguard(step)):
                return False, "The process could not be created: the system cannot find the file specified."
            if step.name == CHECK and "jobguard.[check]" in (step.command or ""):
                with login():
                    return self._check_in_sql(run)
            if step.name == DRAIN and _starts_jobguard(step):
                return (yield from self._drain(run, step, login))
            if (step.name == CHECK and _starts_jobguard(step)) or _gives_verdict(step):
                with login():
                    return self._header(run, step)
        except JobguardError as error:
            self._agent.reload(run.job.job_id)
            return False, str(error)
        length, succeeded = self._simulated_work(run.job, step, self._agent.now, None)
        yield length
        return succeeded, "The step succeeded." if succeeded else "The step failed."

    def _header(self, run: AgentRun, step: Step) -> tuple[bool, str]:
        start = wall(run.start, self._agent.zone)
        if step.name == VERDICT:
            self._guard.store.verdict(run.job.job_id, *to_msdb(start))
            return True, "Skipped."
        checked = check(self._guard, job_id=run.job.job_id, start=start)
        run.decision, run.verdict = checked.decision, checked.decision.verdict
        if checked.decision.changes:
            self._agent.reload(run.job.job_id)
        return checked.decision.verdict.action == "run", checked.headline

    def _check_in_sql(self, run: AgentRun) -> tuple[bool, str]:
        """What the procedure prints cannot be had from here, so the verdict is read from the ledger."""
        store, job_id, failure = self._guard.store, run.job.job_id, None
        try:
            store.check_by_timetable(job_id, *to_msdb(wall(run.start, self._agent.zone)))
        except JobguardError as error:
            failure = str(error)
        self._agent.reload(job_id)
        row = next(
            (
                each
                for each in store.runs(1, RunFilter([job_id]))
                if each.started_at == run.start.replace(microsecond=0)
            ),
            None,
        )
        if row is None:
            return failure is None, failure or ""
        action: Literal["run", "skip", "error"] = (
            "run" if failure is None else "skip" if row.result == "skipped" else "error"
        )
        run.verdict = Verdict(action, row.reason or "", row.policy, row.skip_until)
        return failure is None, failure or headline(run.verdict, self._agent.zone)

    def _drain(self, run: AgentRun, step: Step, login: Callable[[], AbstractContextManager[None]]) -> Process:
        agent, queue = self._agent, Queue(self._guard.store.backend)
        with login():
            drain = Drain(self._guard, self._guard.attached(job_id=run.job.job_id), clock=lambda: agent.now)
        busy: dict[int, tuple[datetime, Result]] = {}
        tended, lanes = agent.now, drain.lanes
        while True:
            with login():
                if agent.now - tended >= _TEND_EVERY:
                    tended = agent.now
                    drain.renew()
                    drain.look_again()
                for lane in self._cancelled_lanes(drain, busy):
                    busy[lane] = agent.now, Result(busy[lane][1].lease, False, CANCELLED)
                for lane, method in enumerate(lanes):
                    if lane in busy and busy[lane][0] > agent.now:
                        continue
                    if lease := drain.take(queue, method, busy.pop(lane)[1] if lane in busy else None):
                        length, succeeded = self._simulated_work(run.job, step, agent.now, lease)
                        timeout = drain.methods[method].timeout
                        output = None if succeeded else "It failed."
                        if length > timeout:
                            output = "It timed out."
                        busy[lane] = agent.now + min(length, timeout), Result(lease, output is None, output)
                if not busy:
                    drained = drain.close()
                    break
            look = agent.now + _LOOK_EVERY if len(busy) < len(lanes) or self.expects_cancels else tended + _TEND_EVERY
            yield min(look, *(ends for ends, _ in busy.values())) - agent.now
        agent.reload(run.job.job_id)
        return drained.ok, f"{drained.done} done."

    def _cancelled_lanes(self, drain: Drain, busy: dict[int, tuple[datetime, Result]]) -> list[int]:
        at_work = {lane: result.lease.request_id for lane, (ends, result) in busy.items() if ends > self._agent.now}
        cancelled = drain.check_in({}) if at_work else set()
        return [lane for lane, request_id in at_work.items() if request_id in cancelled]

    def _login(self, job: Job, step: Step) -> Callable[[], AbstractContextManager[None]]:
        """A T-SQL step runs as the owner, and any other as its proxy; a sysadmin's run as the service."""
        backend = self._guard.store.backend
        if not isinstance(backend, Sqlite) or (job.owner_is_sysadmin and not step.proxy):
            return nullcontext
        if step.subsystem != "TSQL" and not step.proxy:
            raise JobguardError(f"Non-sysadmins may not run {step.subsystem} steps without a proxy.")
        proxy = backend.session.value("SELECT target FROM access WHERE kind = 'proxy' AND holder = ?", step.proxy)
        return lambda: backend.session.logged_in(proxy or job.owner or "")


def _starts_jobguard(step: Step) -> bool:
    command = step.command or ""
    return step.subsystem != "TSQL" and "-m jobguard" in command and MISSING_PYTHON not in command


def _gives_verdict(step: Step) -> bool:
    return step.name == VERDICT and "jobguard.verdict" in (step.command or "")
