"""Puts a throwaway job through the server's own Agent, and reports what that Agent did."""

import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from jobguard.config.selector import Selector
from jobguard.engine.ledger import catch_up
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK
from jobguard.model.job import GO_TO, ON_FAILURE, SELF_TEST_JOB
from jobguard.model.run import Run
from jobguard.runtime.guard import Guard
from jobguard.setup import attach
from jobguard.setup.doctor import Finding
from jobguard.store.backend import Call

FAILING_COMMAND = "RAISERROR(N'The jobguard self-test fails this step on purpose.', 16, 1);"
_RUN_SECONDS = 90
_WORK_STEP = 5


def self_test(guard: Guard, options: attach.Options, owner: str | None, wait: Callable[[str], None]) -> list[Finding]:
    """`wait` is called with the job's id, again and again, while a run is awaited."""
    trial = _Trial(guard, wait)
    findings: list[Finding] = []
    try:
        trial.create(options, owner)
        findings.extend(trial.play(options.proxy))
    except JobguardError as error:
        findings.append(Finding("problem", "self-test", str(error), "Remove the cause, and run the self-test again."))
    finally:
        trial.remove()
    return findings


class _Trial:
    def __init__(self, guard: Guard, wait: Callable[[str], None]) -> None:
        self._guard, self._store, self._call, self._wait = guard, guard.store, guard.store.backend.call, wait
        self._name = f"{SELF_TEST_JOB} {secrets.token_hex(4)}"
        self._operator = guard.store.snapshots()[0].operator

    def create(self, options: attach.Options, owner: str | None) -> None:
        job = {"job_name": self._name}
        alert = (
            {"notify_level_email": ON_FAILURE, "notify_email_operator_name": self._operator} if self._operator else {}
        )
        self._store.backend.run([
            Call("dbo.sp_add_job", {**job, **alert, "owner_login_name": owner}),
            Call("dbo.sp_add_jobstep", job | {"step_name": "jump", "command": "SELECT 1;"}),
            Call("dbo.sp_add_jobstep", job | {"step_name": "jumped over", "command": FAILING_COMMAND}),
            Call("dbo.sp_add_jobstep", job | {"step_name": "work", "command": "SELECT 1;"}),
            Call("dbo.sp_update_jobstep", job | {"step_id": 1, "on_success_action": GO_TO, "on_success_step_id": 3}),
            Call("dbo.sp_add_jobserver", job),
        ])  # fmt: skip
        (plan,) = attach.plan(self._guard, Selector.of([self._name]), options)
        if plan.call is None:
            raise JobguardError(f"The throwaway job cannot be attached. {plan.notes[0]}")
        self._call(plan.call.procedure, **plan.call.arguments)

    def play(self, proxy: str | None) -> Iterator[Finding]:
        unchecked = self._run().result != "succeeded" or self._guard.attached(self._name).open_runs[-1].verdict != "run"
        yield self._finding("run", not unchecked, "With no policy, the check passed and the work ran.")
        if unchecked:
            return
        jumped = self._store.snapshot(self._name).history[-1].last_step == "work"
        yield self._finding("jump", jumped, "Behind the header, a step that jumps still reached its target.")
        self._policy("window", deny="daily")
        yield self._finding("skip", self._run().result == "skipped", "In a blackout, the run was skipped.")
        check = self._store.snapshot(self._name).job.step(CHECK)
        self._change_step(1, "jobguard-self-test-has-no-such-program.exe")
        broken = self._run().result == "guard_error"
        yield self._finding("broken guard", broken, "With no interpreter, the job failed and did not pass for a skip.")
        self._change_step(1, check.command if check else None)
        self._policy(None)
        if self._operator:
            yield from self._mute(proxy)
        else:
            yield Finding(
                "warning",
                "self-test: mute",
                "Not tried, for want of an operator.",
                "Run `jobguard install --operator NAME`.",
            )

    def remove(self) -> None:
        self._policy(None)
        with suppress(JobguardError):
            self._store.control("detach", self._name, "self-test")
        if any(each.job.name == self._name for each in self._store.snapshots(every_job=True)[1]):
            self._call("dbo.sp_delete_job", job_name=self._name)

    def _mute(self, proxy: str | None) -> Iterator[Finding]:
        self._policy("mute_alerts", failures=1)
        self._change_step(_WORK_STEP, FAILING_COMMAND)
        first, second = self._run(), self._run()
        muted = self._store.snapshot(self._name).job.operator is None
        yield self._finding("mute", muted, "After a failure, the operator was taken off the job.")
        if first.alerted:
            timing = "from the next run on" if second.alerted else "to the run in hand"
            yield Finding("ok", "self-test: timing", f"This Agent applies a change made during a run {timing}.")
        else:
            cure = "Give Agent a mail profile under Alert System, and restart it."
            yield Finding("warning", "self-test: timing", "Agent did not mail the first failure.", cure)
        self._change_step(_WORK_STEP, "SELECT 1;")
        self._run()
        self._run()
        job = self._store.snapshot(self._name).job
        restored = job.operator == self._operator
        yield self._finding("restore", restored, "After a success, the operator was put back.")
        how = (
            f"through the proxy {proxy}, as the owner {job.owner}"
            if proxy
            else "directly; --proxy and --owner try a proxy"
        )
        yield self._finding("owner context", muted and restored, f"The header changed the job {how}.")

    def _finding(self, what: str, passed: bool, expected: str) -> Finding:
        if passed:
            return Finding("ok", f"self-test: {what}", expected)
        snapshot = self._store.snapshot(self._name)
        runs, _ = self._store.runs(snapshot.job.job_id, 1)
        seen = (snapshot.enrolment and snapshot.enrolment.effect_error) or (runs and runs[0]["reason"]) or "nothing"
        cure = "Check --python, the proxy and `jobguard grants`, and guard no real job until this passes."
        return Finding("problem", f"self-test: {what}", f"Expected: {expected} The header recorded: {seen}", cure)

    def _policy(self, kind: str | None, **settings: object) -> None:
        self._call(
            "jobguard.put_policy", name=self._name, kind=kind, settings=json.dumps({"jobs": self._name, **settings})
        )

    def _change_step(self, step_id: int, command: str | None) -> None:
        self._call("dbo.sp_update_jobstep", job_name=self._name, step_id=step_id, command=command)
        self._call("dbo.sp_update_job", job_name=self._name, start_step_id=1)

    def _run(self) -> Run:
        before = self._store.snapshot(self._name)
        seen = max((each.instance_id for each in before.history), default=0)
        self._call("dbo.sp_start_job", job_name=self._name)
        deadline = time.monotonic() + _RUN_SECONDS
        while time.monotonic() < deadline:
            self._wait(before.job.job_id)
            now = self._store.snapshot(self._name)
            if now.history and now.history[-1].instance_id > seen and not now.job.running_since:
                return max(catch_up(now).finished, key=lambda run: run.started)
        raise JobguardError(f"Agent did not finish the throwaway job in {_RUN_SECONDS} seconds. Is Agent running?")
