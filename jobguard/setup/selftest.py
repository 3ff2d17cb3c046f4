"""Puts a throwaway job through the server's own Agent, and reports what that Agent did."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from jobguard.config.selector import Selector
from jobguard.engine.ledger import CLOCK_SLACK, catch_up
from jobguard.model.changes import Notice, StopWish
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK
from jobguard.model.job import GO_TO, ON_FAILURE, SELF_TEST_JOB, Route, Step
from jobguard.model.launcher import Launcher
from jobguard.model.run import Run
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.runtime.guard import Guard
from jobguard.runtime.visits import Log, Visits
from jobguard.setup import attach
from jobguard.setup.doctor import Finding
from jobguard.store import admin, agent, timetables
from jobguard.store.operations import When
from jobguard.store.rows import RunFilter

FAILING_COMMAND = "RAISERROR(N'The jobguard self-test fails this step on purpose.', 16, 1);"
SLOW_COMMAND = "WAITFOR DELAY '00:05:00';"
MISSING_PYTHON = "jobguard-self-test-has-no-such-program.exe"
_RUN_SECONDS = 90
_WORK_STEP = "work"


def headers_to_try(guard: Guard, options: attach.Options) -> list[attach.Options]:
    """Unless one is asked for: both, if the server can start a Python that is known."""
    has_python = options.launcher.python is not None and guard.store.snapshots()[0].has_cmdexec
    kinds = [options.sql_header] if options.sql_header is not None else [False, True] if has_python else [True]
    return [options._replace(header=True, sql_header=each, on_error="fail" if each else None) for each in kinds]


def self_test(guard: Guard, options: attach.Options, owner: str | None, wait: Callable[[str], None]) -> list[Finding]:
    """`wait` is called with the job's id, again and again, while a run is awaited."""
    findings: list[Finding] = []
    for number, header in enumerate(headers_to_try(guard, options)):
        trial = _Trial(guard, header, wait)
        try:
            trial.create(owner)
            findings.extend(trial.play(whole=number == 0))
        except JobguardError as error:
            findings.append(
                Finding("problem", trial.topic, str(error), "Remove the cause, and run the self-test again.")
            )
        finally:
            trial.remove()
    return findings


class _Trial:
    def __init__(self, guard: Guard, options: attach.Options, wait: Callable[[str], None]) -> None:
        self._guard, self._store, self._wait = guard, guard.store, wait
        self._name = f"{SELF_TEST_JOB} {secrets.token_hex(4)}"
        self._options, self._operator = options, guard.store.snapshots()[0].operator
        self.topic = "self-test in T-SQL" if options.sql_header else "self-test"

    def create(self, owner: str | None) -> None:
        name = self._name
        level = ON_FAILURE if self._operator else None
        self._store.run(
            [
                agent.add_job(
                    name, owner_login_name=owner, notify_level_email=level, notify_email_operator_name=self._operator
                ),
                agent.add_step(name, "jump", command="SELECT 1;"),
                agent.add_step(name, "jumped over", command=FAILING_COMMAND),
                agent.add_step(name, _WORK_STEP, command="SELECT 1;"),
                agent.write_routes(name, [Step(1, "jump", on_success=Route(GO_TO, 3))]),
                agent.target_this_server(name),
            ]
        )
        (plan,) = attach.plan(self._guard, Selector.of([self._name]), self._options)
        if not plan.operations:
            raise JobguardError(f"The throwaway job cannot be attached. {plan.notes[0]}")
        self._store.run([*attach.timetables_of([plan]), *plan.operations])

    def play(self, *, whole: bool) -> Iterator[Finding]:
        """Unless `whole`, it tries only the header's verdicts."""
        stages = [self._verdicts, self._mute, self._start_and_stop] if whole else [self._verdicts]
        for stage in stages:
            findings = list(stage())
            yield from findings
            if any(each.level == "problem" for each in findings):
                return

    def _start_and_stop(self) -> Iterator[Finding]:
        self._policy(None)
        self._change_step(_WORK_STEP, SLOW_COMMAND)
        self._store.run([agent.update_job(self._name, enabled=1)])
        before = self._guard.attached(self._name)
        asked = self._store.start_run(before, (before.enrolment or Enrolment()).version)
        running = self._await(_is_at_work) if asked else None
        yield self._finding("start", running is not None, "Asked as a sweep asks it, Agent started the job.")
        if running and (since := running.job.running_since):
            notice = Notice("stopped", "The self-test is stopping its throwaway job, as it should.")
            self._store.stop_run(running, StopWish(since, self._name, "the self-test", False, notice))
            stopped = self._await(_was_stopped) is not None
            yield self._finding("stop", stopped, "Agent stopped the run, and it was recorded as stopped.")

    def _verdicts(self) -> Iterator[Finding]:
        unchecked = self._run().result != "succeeded" or self._guard.attached(self._name).open_runs[-1].verdict != "run"
        yield self._finding("run", not unchecked, "With no policy, the check passed and the work ran.")
        if unchecked:
            return
        jumped = self._store.snapshot(self._name).history[-1].last_step == _WORK_STEP
        yield self._finding("jump", jumped, "Behind the header, a step that jumps still reached its target.")
        self._policy("window", deny="daily")
        yield self._finding("skip", self._run().result == "skipped", "In a blackout, the run was skipped.")
        missing = "timetable" if self._options.sql_header else "interpreter"
        broken = self._run_broken().result == "guard_error"
        yield self._finding("broken guard", broken, f"With no {missing}, the job failed and was not taken for a skip.")
        self._policy(None)

    def _run_broken(self) -> Run:
        if self._options.sql_header:
            self._store.run([timetables.assign(self._name, None)])
            return self._run(swept=False)
        check = self._store.snapshot(self._name).job.step(CHECK)
        self._change_step(CHECK, Launcher(MISSING_PYTHON).command("check"))
        run = self._run()
        self._change_step(CHECK, check.command if check else None)
        return run

    def remove(self) -> None:
        self._policy(None)
        with suppress(JobguardError):
            self._store.control("detach", self._name, "self-test")
        self._store.run([When(agent.has_job(self._name), [agent.delete_job(self._name)])])

    def _mute(self) -> Iterator[Finding]:
        if not self._operator:
            cure = "Run `jobguard install --operator NAME`."
            yield Finding("warning", f"{self.topic}: mute", "Not tested, because no operator is set.", cure)
            return
        self._policy("mute_alerts", failures=1)
        self._change_step(_WORK_STEP, FAILING_COMMAND)
        first, second = self._run(), self._run()
        muted = self._store.snapshot(self._name).job.operator is None
        yield self._finding("mute", muted, "After a failure, the operator was taken off the job.")
        if first.alerted and not self._options.sql_header:
            timing = "from the next run on" if second.alerted else "to that same run"
            yield Finding("ok", f"{self.topic}: timing", f"This Agent applies a change made during a run {timing}.")
        elif not first.alerted:
            cure = "Give Agent a mail profile under Alert System, and restart it."
            yield Finding("warning", f"{self.topic}: timing", "Agent did not mail the first failure.", cure)
        self._change_step(_WORK_STEP, "SELECT 1;")
        self._run()
        self._run()
        job = self._store.snapshot(self._name).job
        restored = job.operator == self._operator
        yield self._finding("restore", restored, "After a success, the operator was put back.")
        if self._options.sql_header:  # The sweep has made those changes.
            return
        proxy = self._options.proxy
        how = (
            f"through the proxy {proxy}, as the owner {job.owner}"
            if proxy
            else "directly; --proxy and --owner try a proxy"
        )
        yield self._finding("owner context", muted and restored, f"The header changed the job {how}.")

    def _finding(self, what: str, passed: bool, expected: str) -> Finding:
        if passed:
            return Finding("ok", f"{self.topic}: {what}", expected)
        snapshot = self._store.snapshot(self._name)
        runs = self._store.runs(1, RunFilter([snapshot.job.job_id]))
        effect_error = snapshot.enrolment.effect_error if snapshot.enrolment else None
        reason = runs[0].reason if runs else None
        seen = effect_error or reason or "nothing"
        cure = "Check --python, the proxy and `jobguard grants`, and guard no real job until this passes."
        return Finding("problem", f"{self.topic}: {what}", f"Expected: {expected} jobguard recorded: {seen}", cure)

    def _policy(self, kind: str | None, **settings: object) -> None:
        self._store.run(list(admin.put_policy(self._name, kind, {"jobs": self._name, **settings})))

    def _change_step(self, step_name: str, command: str | None) -> None:
        self._store.run(agent.set_command(self._name, step_name, command))

    def _run(self, *, swept: bool = True) -> Run:
        if swept and self._options.sql_header:  # Its timetable and its settings follow the policies by the sweep.
            Visits(self._guard, Log()).visit([self._store.snapshot(self._name)])
        before = self._store.snapshot(self._name)
        seen = max((each.instance_id for each in before.history), default=0)
        self._store.start_job(before.job.job_id)
        ended = self._await(
            lambda now: not now.job.running_since and any(each.instance_id > seen for each in now.history)
        )
        if ended is None:
            raise JobguardError(f"Agent did not finish the throwaway job in {_RUN_SECONDS} seconds. Is Agent running?")
        return max(catch_up(ended).finished, key=lambda run: run.started)

    def _await(self, holds: Callable[[Snapshot], bool]) -> Snapshot | None:
        deadline, job_id = time.monotonic() + _RUN_SECONDS, self._store.snapshot(self._name).job.job_id
        while time.monotonic() < deadline:
            self._wait(job_id)
            if holds(snapshot := self._store.snapshot(self._name)):
                return snapshot
        return None


def _is_at_work(snapshot: Snapshot) -> bool:
    """Running, and past its check if it has one."""
    since = snapshot.job.running_since
    is_checked = since and any(row.started >= since - CLOCK_SLACK for row in snapshot.open_runs)
    return bool(since and (is_checked or snapshot.job.step(CHECK) is None))


def _was_stopped(snapshot: Snapshot) -> bool:
    return not snapshot.job.running_since and any(run.result == "stopped" for run in catch_up(snapshot).finished)
