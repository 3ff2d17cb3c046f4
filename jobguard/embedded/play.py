"""Plays a scenario through the real attach, check, verdict, drain and sweep."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from jobguard.embedded import jobs
from jobguard.embedded.agent import SWEEP, Agent
from jobguard.embedded.scenario import Event, Scenario
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.embedded.subsystems import Subsystems
from jobguard.engine.catalog import Catalog
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK
from jobguard.model.job import Job, Step
from jobguard.model.text import fold
from jobguard.model.times import seconds_of, wall
from jobguard.runtime.guard import Guard
from jobguard.runtime.sweep import sweep
from jobguard.setup.attach import Options
from jobguard.store import agent as agent_calls
from jobguard.store.backend import Backend
from jobguard.store.queue import Lease, Queue
from jobguard.store.results import utc
from jobguard.store.store import Store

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
            for name in scenario.settings.databases:
                embedded.query("INSERT OR IGNORE INTO databases (name) VALUES (?)", name)
            on = embedded, embedded.set_clock
        self.scenario, self.backend = scenario, on[0]
        self.store, self.queue = Store(self.backend), Queue(self.backend)
        self.guard = Guard(self.store, catalog=catalog, inline=[scenario.policies])
        self.agent = Agent(self.store, scenario.start, scenario.zone, on[1], scenario.settings.agent_cache)
        self.subsystems = Subsystems(self.agent, self.guard, self._pretend)
        self._schedule_ids: dict[str, int] = {}
        self._ids: dict[str, str] = {}
        self._create()
        self.agent.boot(self._ids.values(), self.subsystems)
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
            "jobs": {name: _job_report(left.get(job_id)) for name, job_id in self._ids.items()},
            "schedules": {name: self._schedule_report(name) for name in self.scenario.schedules},
            "requests": [
                {"id": each.id, "method": each.method, "status": each.status, "attempts": each.attempts}
                for each in self.queue.requests(most=2**31 - 1)
            ],
        }

    def _create(self) -> None:
        jobs.prepare(self.guard, self.scenario.zone.key)
        for name, table in self.scenario.jobs.items():
            job = jobs.add_job(self.store, name, table.category, table.operator, enabled=int(table.enabled))
            self._ids[name] = job.job_id
            jobs.add_work(self.guard, job)
            for schedule in dict.fromkeys(table.schedules):
                self._add_schedule(name, schedule)
        self.guard.forget()  # What a name selects depends on which jobs there are.
        for on_error in {table.on_error for table in self.scenario.jobs.values()}:
            names = [name for name, table in self.scenario.jobs.items() if table.on_error == on_error]
            jobs.attach_jobs(self.guard, names, Options(on_error=on_error))

    def _add_schedule(self, job: str, name: str) -> None:
        if name in self._schedule_ids:
            self.store.run([agent_calls.attach_schedule(job, self._schedule_ids[name])])
            return
        columns = self.scenario.schedules[name].columns(wall(self.scenario.start, self.scenario.zone).date())
        try:
            self._schedule_ids[name] = jobs.add_schedule(self.store, job, name, columns)
        except JobguardError as error:
            raise JobguardError(f"{self.scenario.name}: schedule '{name}': {error}") from None

    def _pretend(self, job: Job, step: Step, start: datetime, lease: Lease | None) -> tuple[timedelta, bool]:
        table = self.scenario.jobs[job.name]
        fails = any(self.scenario.instant(first) <= start < self.scenario.instant(last) for first, last in table.fails)
        if lease:
            fails |= json.loads(lease.parameters) == _FAILING
        elif any(event.fails for event in self.scenario.events):
            held = self.queue.requests(2**31 - 1, job_id=job.job_id, status="running")
            fails |= any(each.parameters for each in held)
        return table.duration, not fails

    def _happen(self, event: Event) -> None:
        if event.do in ("break_guard", "fix_guard"):
            self.subsystems.broken = event.do == "break_guard"
        elif event.do == "purge_history":
            self.agent.tables.purge_history()
        elif event.do == "sweep":
            sweep(self.guard)
        elif event.do == "idle":
            self.agent.start_all()
        elif event.do == "failover":
            self.backend.query("UPDATE databases SET is_primary = 1 - is_primary")
        elif event.do == "submit":
            self._submit(event)
        elif job := next((each for each in self.agent.jobs.values() if fold(each.name) == fold(event.job or "")), None):
            self._happen_to(job, event)

    def _happen_to(self, job: Job, event: Event) -> None:
        if event.do in ("enable", "disable"):
            self.store.run([agent_calls.update_job(job.name, enabled=int(event.do == "enable"))])
        elif event.do == "start":
            if not self.store.snapshot(job_id=job.job_id).job.running_since:
                self.store.start_job(job.job_id)
        elif event.do in ("pause", "resume", "run_once"):
            until = self.scenario.instant(event.until) if event.until and event.do == "pause" else None
            self.store.control(event.do, job.name, "asked for in the scenario", until)

    def _submit(self, event: Event) -> None:
        method = event.method or ""
        self.queue.submit_together(method, [_FAILING if event.fails else {}] * event.count)
        if event.wake:
            self.queue.wake(method, event.start_now)

    def _sweep_after(self, every: timedelta) -> None:
        def again() -> None:
            if not self.subsystems.broken:
                sweep(self.guard)
            self._sweep_after(every)

        self.agent.at(self.agent.now + every, again, SWEEP)

    def _schedule_report(self, name: str) -> dict[str, Any]:
        table = self.scenario.schedules[name]
        rows = self.backend.query("SELECT * FROM sysschedules WHERE schedule_id = ?", self._schedule_ids.get(name, 0))
        row = rows[0] if rows else table.columns(self.scenario.start.date())
        opens, closes = seconds_of(row["active_start_time"]), seconds_of(row["active_end_time"])
        closes += closes == 86399 and table.between[1] == 86400
        between = "-".join(f"{seconds // 3600:02}:{seconds // 60 % 60:02}" for seconds in (opens, closes))
        exists = bool(rows) or name not in self._schedule_ids
        return {"exists": exists, "enabled": exists and bool(row["enabled"]), "between": between}


def _job_report(job: Job | None) -> dict[str, Any]:
    return {"exists": job is not None, "enabled": bool(job and job.enabled), "operator": job and job.operator}
