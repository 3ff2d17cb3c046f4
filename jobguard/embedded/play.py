"""Plays a scenario through the real attach, check, verdict, drain and sweep."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from jobguard.embedded import jobs
from jobguard.embedded.agent import SWEEP, Agent
from jobguard.embedded.scenario import Event, Scenario
from jobguard.embedded.scenario_jobs import ScenarioJobs
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.embedded.subsystems import Subsystems
from jobguard.engine.catalog import Catalog
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK
from jobguard.model.inspection import header_fault
from jobguard.model.job import Job, Step
from jobguard.model.times import seconds_of
from jobguard.runtime.control import Subject, act
from jobguard.runtime.guard import Guard
from jobguard.runtime.lookup import as_adopted
from jobguard.store import agent as agent_calls
from jobguard.store.backend import Backend
from jobguard.store.operations import Call
from jobguard.store.queue import Lease, Queue
from jobguard.store.results import stamp, utc
from jobguard.store.store import Store
from jobguard.sweep.run import sweep

_FAILING = {"fails": True}


class Play:
    """A scenario set up on a backend: on a new embedded Agent, unless one is given with a way to set its clock."""

    def __init__(
        self,
        scenario: Scenario,
        on: tuple[Backend, Callable[[datetime], None]] | None = None,
        catalog: Catalog | None = None,
    ) -> None:
        if on is None:
            embedded = Sqlite.new(scenario.zone.key)
            embedded.query("UPDATE server SET name = ?", scenario.settings.server)
            for name in scenario.settings.databases:
                embedded.query("INSERT OR IGNORE INTO databases (name) VALUES (?)", name)
            on = embedded, embedded.set_clock
        self.scenario, self.backend = scenario, on[0]
        self.store, self.queue = Store(self.backend), Queue(self.backend)
        self.guard = Guard(self.store, catalog=catalog, inline=[scenario.policies])
        self.agent = Agent(self.store, scenario.start, scenario.zone, on[1], scenario.settings.agent_cache)
        self.subsystems = Subsystems(self.agent, self.guard, self._pretend)
        self.subsystems.expects_cancels = any(event.do == "cancel" for event in scenario.events)
        self._jobs = ScenarioJobs(scenario, self.guard, self.agent)
        self._sweeps = True
        self.agent.boot(self._jobs.create_the_first(), self.subsystems)
        for name, table in scenario.jobs.items():
            if table.created:
                self.agent.at(scenario.instant(table.created), partial(self._jobs.deploy, name))
        for event in scenario.events:
            self.agent.at(scenario.instant(event.at), partial(self._happen, event))
        if every := scenario.settings.sweep_every:
            self._sweep_after(every)

    def to_the_end(self) -> dict[str, Any]:
        self.agent.run_until(self.scenario.end)
        return self.report()

    def report(self) -> dict[str, Any]:
        def local(moment: datetime) -> str:
            return moment.astimezone(self.scenario.zone).isoformat()

        left = {each.job.job_id: each.job for each in self.store.snapshots(every_job=True)[1]}
        notices = self.backend.query("SELECT * FROM jobguard.notices WHERE notifier IS NULL ORDER BY id")
        return {
            "runs": [
                {
                    "job": run.job.name,
                    "start": local(run.start),
                    "end": run.end and local(run.end),
                    "result": run.result,
                    "alerted": run.alerted,
                    "header": run.output.get(CHECK),
                }
                for run in self.agent.runs
            ],
            "notices": [
                {
                    "job": row["job_name"],
                    "at": local(utc(row["written_at"])),
                    "kind": row["kind"],
                    "to": row["recipient"] or jobs.FALLBACK_OPERATOR,
                    "text": row["body"],
                }
                for row in notices
            ],
            "jobs": {name: _job_report(left.get(job_id)) for name, job_id in self._jobs.ids.items()},
            "schedules": {name: self._schedule_report(name) for name in self.scenario.schedules},
            "requests": [
                {
                    "id": number,
                    "method": each.method,
                    "status": each.status,
                    "attempts": each.attempts,
                    "started": each.started_at and local(each.started_at),
                }
                for number, each in enumerate(self.queue.requests(most=2**31 - 1), 1)
            ],
        }

    def _pretend(self, job: Job, step: Step, start: datetime, lease: Lease | None) -> tuple[timedelta, bool]:
        def is_in(first: datetime, last: datetime) -> bool:
            return self.scenario.instant(first) <= start < self.scenario.instant(last)

        table = self._jobs.table_of(job)
        fails = any(is_in(*stretch) for stretch in table.fails)
        duration = next((length for first, last, length in table.slow if is_in(first, last)), table.duration)
        if lease:
            fails |= any(json.loads(each) for each in (lease.parameters, *(text for _, text in lease.others)))
        elif any(event.fails for event in self.scenario.events):
            held = self.queue.requests(2**31 - 1, job_id=job.job_id, status="running")
            fails |= any(each.parameters for each in held)
        return duration, not fails

    def _happen(self, event: Event) -> None:
        if event.do in ("break_guard", "fix_guard"):
            self.subsystems.broken = event.do == "break_guard"
        elif event.do == "purge_history":
            self.agent.tables.purge_history()
        elif event.do == "sweep":
            sweep(self.guard, self.scenario.settings.sweep_every)
        elif event.do == "stop_sweep":
            self._sweeps = False
        elif event.do == "stop_agent":
            self.agent.stop()
        elif event.do == "start_agent":
            self.agent.restart()
        elif event.do == "recreate":
            self._jobs.recreate(event.job or "", scripted=event.scripted)
        elif event.do == "idle":
            self.agent.start_all()
        elif event.do == "failover":
            self.backend.query("UPDATE databases SET is_primary = 1 - is_primary")
        elif event.do == "submit":
            self._submit(event)
        elif event.do == "cancel":
            self._cancel(event.request or 0)
        elif job := self._jobs.find(event.job or ""):
            self._happen_to(job, event)

    def _happen_to(self, job: Job, event: Event) -> None:
        if event.do in ("enable", "disable"):
            self.store.run([agent_calls.update_job(job.name, enabled=int(event.do == "enable"))])
        elif event.do == "rename":
            self._jobs.rename(job, event.to or "")
        elif event.do == "delete":
            self._jobs.delete(job)
        elif event.do == "start" and event.past_header:
            check = job.step(CHECK)
            self.agent.start_at_step(job.job_id, (check and check.target(check.on_success)) or job.start_step)
        elif event.do == "start":
            if not self.agent.is_stopped and not self.store.snapshot(job_id=job.job_id).job.running_since:
                self.store.start_job(job.job_id)
        elif event.do in ("pause", "resume", "run_once"):
            until = self.scenario.instant(event.until) if event.until and event.do == "pause" else None
            (subject,) = as_adopted(self.store, [self.store.snapshot(job_id=job.job_id)])
            result = act(self.store, Subject(subject, by_name=True), event.do, "asked for in the scenario", until)
            # A pause is recorded for a job whose header the sweep has yet to put back.
            if not result.done and not header_fault(subject):
                raise JobguardError(f"{self.scenario.name}: {result.note}")

    def _submit(self, event: Event) -> None:
        method = event.method or ""
        parameters = json.dumps(_FAILING if event.fails else {})
        options = {"at_utc": event.due and stamp(self.scenario.instant(event.due)), "priority": event.priority or None}
        call = Call(
            "jobguard.submit", {"method": method, "parameters": parameters, "coalesce": event.coalesce, **options}
        )
        self.backend.run([call] * event.count)  # In one transaction, so that they wake nothing.
        if event.wake:
            self.queue.wake(method, event.start_now)

    def _cancel(self, number: int) -> None:
        """One that can no longer be cancelled is left as it is."""
        requests = self.queue.requests(most=2**31 - 1)
        if number > len(requests):
            raise JobguardError(f"{self.scenario.name}: there is no request {number} to cancel by then.")
        with suppress(JobguardError):
            self.queue.cancel(requests[number - 1].id)

    def _sweep_after(self, every: timedelta) -> None:
        def again() -> None:
            if self._sweeps and not self.subsystems.broken and not self.agent.is_stopped:
                sweep(self.guard, every)
            self._sweep_after(every)

        self.agent.at(self.agent.now + every, again, SWEEP)

    def _schedule_report(self, name: str) -> dict[str, Any]:
        table = self.scenario.schedules[name]
        rows = self.backend.query(
            "SELECT * FROM sysschedules WHERE schedule_id = ?", self._jobs.schedule_ids.get(name, 0)
        )
        row = rows[0] if rows else table.columns(self.scenario.start.date())
        opens, closes = seconds_of(row["active_start_time"]), seconds_of(row["active_end_time"])
        closes += closes == 86399 and table.between[1] == 86400
        between = "-".join(f"{seconds // 3600:02}:{seconds // 60 % 60:02}" for seconds in (opens, closes))
        exists = bool(rows) or name not in self._jobs.schedule_ids
        return {"exists": exists, "enabled": exists and bool(row["enabled"]), "between": between}


def _job_report(job: Job | None) -> dict[str, Any]:
    return {"exists": job is not None, "enabled": bool(job and job.enabled), "operator": job and job.operator}
