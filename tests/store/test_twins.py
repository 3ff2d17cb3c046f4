"""The SQLite twins against the T-SQL: the same random operations must leave both stores the same."""

import random
import re
from datetime import timedelta

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.embedded.scripting import script_of
from jobguard.model.errors import JobguardError
from jobguard.setup.attach import Options
from jobguard.store import agent
from jobguard.store.operations import When
from jobguard.store.queue import Result, Terms
from jobguard.store.requests import Timing
from tests.support.site import FULL, EmbeddedSite, policy

JOBS = ("Backup full", "Backup log", "Import", "Export")
QUEUES = """
[policy.imports]
kind = "on_demand"
jobs = "Import"
method.load = {run = "command", command = ["load.exe"], attempts = 2}
method.tidy = {run = "command", command = ["tidy.exe"]}

[policy.exports]
kind = "on_demand"
jobs = "Export"
method.send = {run = "steps", attempts = 2}
"""
OPERATIONS = {
    "start": 10, "submit": 8, "claim": 6, "finish": 5, "sweep": 3, "renew": 2, "control": 4, "policies": 1,
    "retry": 1, "wake": 1, "sleep": 1, "outage": 0.5, "purge": 0.5, "attach": 2, "edit": 1.5, "delete": 0.05,
    "deploy": 1.5, "damage": 1, "hold": 4, "cancel": 2,
}  # fmt: skip
TABLES = {
    "jobs": "header, start_step, error_action, paused_until, pause_reason, resumed_at, run_once, effect_error, "
    "arrived, last_name, gone_since, paused_at, named_until, named_reason, newer_pause_until, run_once_until, "
    "sql_header",
    "places": "name, taken_at",
    "unattached": "job_name, by_choice, gone_since",
    "overrides": "setting, original_a, applied_a, policy",
    "runs": "started_at, ended_at, verdict, result, policy, reason, alerted",
    "notices": "kind, body, written_at, lasting, delivered_at",
    "requests": "method, status, attempts, uncounted_attempts, request_key, started_at, finished_at, output, "
    "priority, not_before",
}


class Twin:
    """One store. Each operation makes the same random choices on either, and returns what its caller would see."""

    def __init__(self, site, seed):
        self.site, self.chance, self.box = site, random.Random(seed), site.sandbox(QUEUES)
        self.job_ids = {name: self.box.add_job(name).job_id for name in JOBS}
        self.names = {job_id.lower(): (name, 0) for name, job_id in self.job_ids.items()}
        self.scripts = {name: script_of(site.store, name) for name in JOBS}
        self.request_ids, self.leases, self.held = [], [], None
        self.policies()

    def step(self):
        (name,) = self.chance.choices(list(OPERATIONS), list(OPERATIONS.values()))
        self.box.advance(timedelta(seconds=self.chance.choice([1, 1, 45, 45, 600, 9000])))
        try:
            return name, getattr(self, name)()
        except JobguardError:
            return name, "refused"

    def start(self):
        started = self.box.start(self.chance.choice(JOBS), self.chance.choice(["failed", "failed", "succeeded"]))
        return started.result, started.verdict, started.policy, started.until, started.notices, started.alerted

    def hold(self):
        """Begins a long run, or ends the one in hand."""
        if self.held:
            name, self.held = self.held, None
            return self.box.finish(name)
        name = self.chance.choice(JOBS[:2])
        result = self.box.hold(name).result
        self.held = name if result == "running" else None
        return result

    def sweep(self):
        return sorted(self.box.sweep()), self.box.started

    def control(self):
        (action,) = self.chance.choices(["pause", "resume", "run_once", "detach"], [2, 4, 2, 0.3])
        until = self.box.now + timedelta(hours=self.chance.choice([1, 5])) if action == "pause" else None
        self.site.store.control(action, self.chance.choice([*JOBS, "Backup*", "*port", "*", "Nothing*"]), "why", until)

    def policies(self):
        every = {
            "mute_alerts": {"failures": 2},
            "window": {"deny": "00:00-06:00"},
            "auto_disable": {"failures": 4},
            "catch_up": {"within": "3h"},
            "overdue": {"late_by": "2h"},
            "time_limit": {"stop_after": "30m"},
            "exclusive": {},
            "delay": {"failures": 2, "for_": "3h", "move_schedule": True},
        }
        chosen = [policy(kind, jobs="Backup*", **each) for kind, each in every.items() if self.chance.random() < 0.7]
        chosen += [policy("protect", jobs="Backup log")] * (self.chance.random() < 0.4)
        self.box.set_policies(QUEUES + "".join(chosen))

    def attach(self):
        there = [each.job.name for each in self.site.store.snapshots(every_job=True)[1] if each.job.name in JOBS]
        attach_jobs(self.box.guard, there, Options(sql_header=self.chance.choice([None, True, True, False])))

    def edit(self):
        operator = {"notify_level_email": 3, "notify_email_operator_name": "DBA team"}
        edit = self.chance.choice([{"enabled": 0}, {"enabled": 1}, {"enabled": 1}, operator])
        self.site.call("sp_update_job", job_name=self.chance.choice(JOBS), **edit)

    def delete(self):
        self.site.call("sp_delete_job", job_name=self.chance.choice(["Backup log", "Export"]))

    def deploy(self):
        """From a script of the job as it is, as it was at first, or as that less the header."""
        name, how = self.chance.choice(JOBS), self.chance.choice(["now", "first", "plain"])
        script = script_of(self.site.store, name) if how == "now" else self.scripts[name]
        if how == "plain":
            script = script._replace(steps=[{"step_name": "work"}])
        self.site.store.run([When(agent.has_job(name), [agent.delete_job(name)])])
        self.site.store.run(script.operations(name))
        self.job_ids[name] = self.box.job(name).job_id
        self.names[self.job_ids[name].lower()] = name, len(self.names)
        self.box.agent.take_charge([self.job_ids[name]])

    def damage(self):
        name = self.chance.choice(JOBS[:2])
        procedure, arguments = self.chance.choice(
            [
                ("sp_delete_jobstep", {"step_id": 2}),
                ("sp_update_jobstep", {"step_id": 1, "on_fail_action": 2}),
                ("sp_update_job", {"start_step_id": 3}),
            ]
        )
        if len(self.box.job(name).steps) == 3:
            self.site.call(procedure, job_name=name, **arguments)

    def outage(self):
        self.box.subsystems.broken ^= True

    def purge(self):
        self.box.agent.tables.purge_history()

    def submit(self):
        method, key = (
            self.chance.choice(["load", "LOAD", "tidy", "send", "nothing"]),
            self.chance.choice([None, *"aAb"]),
        )
        timing = Timing(delay=self.chance.choice([None, None, "5m", "2h"]), priority=self.chance.choice([0, 0, 2]))
        coalesce = None if key else self.chance.choice([None, "totals"])
        request_id = self.site.queue.submit(method, {"n": len(self.request_ids)}, key, timing, coalesce)
        if request_id not in self.request_ids:
            self.request_ids.append(request_id)
        return self.request_ids.index(request_id)

    def claim(self, done=None):
        terms = Terms(self.chance.choice(["load", "tidy"]), max_attempts=2, retry_seconds=60, lease_seconds=3600)
        terms = terms._replace(most=self.chance.choice([1, 3]))
        accepted, lease = self.site.queue.next(self.job_ids["Import"], terms, done)
        self.leases += [lease] if lease else []
        return accepted, lease and self._numbered(lease)

    def finish(self):
        if self.leases:
            lease = self.leases.pop(self.chance.randrange(len(self.leases)))
            return self.claim(Result(lease, succeeded=self.chance.random() < 0.5, output="output"))
        return None

    def renew(self):
        ended, lost = self.site.queue.renew(self.job_ids["Import"], self.leases[-2:], lease_seconds=3600)
        return sorted(map(self._numbered, ended)), sorted(map(self._numbered, lost))

    def retry(self):
        self.site.queue.retry(self.chance.choice(self.request_ids or [1]))

    def cancel(self):
        self.site.queue.cancel(self.chance.choice(self.request_ids[-6:] or [1]))

    def wake(self):
        self.site.queue.wake(self.chance.choice(["load", "send", "nothing"]))

    def sleep(self):
        return self.site.queue.sleep(self.job_ids[self.chance.choice(["Import", "Export"])])

    def _numbered(self, row):
        """The two stores count their ids from different places."""
        row = row._replace(request_id=self.request_ids.index(row.request_id))
        return row._replace(others=len(row.others)) if hasattr(row, "others") else row

    def contents(self):
        names = self.names
        found = {}
        for table, columns in TABLES.items():
            order = "job_id" if table in ("jobs", "overrides", "unattached", "places") else "id"
            rows = self.site.sql(f"SELECT job_id, {columns} FROM jobguard.{table} ORDER BY {order}")
            plain = [(names[row.pop("job_id").lower()], *map(_plain, row.values())) for row in rows]
            found[table] = sorted(plain, key=lambda row: row[:2] if order == "job_id" else row[0])
        for each in self.site.store.snapshots(every_job=True)[1]:
            job, schedules = each.job, [one._replace(schedule_id=0, owner=None) for one in each.job.schedules]
            if job.name in JOBS:
                # Babelfish puts spaces in the JSON of an alert note.
                steps = [step._replace(command=step.command and step.command.replace(" ", "")) for step in job.steps]
                depth = each.queue and (each.queue.due, each.queue.open)
                found[job.name] = job.enabled, job.email.level, job.start_step, steps, schedules, depth
        return found


def _plain(value):
    """SQLite has times as text, to the millisecond."""
    if isinstance(value, str):
        value = re.sub(r"^Request \d+", "Request", value)
        return value.replace('\\"', '"')  # Babelfish's OPENJSON leaves a string's escapes in it.
    return value.isoformat(timespec="milliseconds") if hasattr(value, "isoformat") else value


@pytest.mark.parametrize("seed", range(30 if FULL else 3))
def test_both_stores_answer_alike_and_hold_the_same(engine_site, tmp_path_factory, seed):
    embedded_site = EmbeddedSite(tmp_path_factory.mktemp("embedded"))
    sqlite, tsql = Twin(embedded_site, seed), Twin(engine_site, seed)
    for number in range(200):
        done = sqlite.step()
        assert tsql.step() == done, f"step {number}"
        assert tsql.contents() == sqlite.contents(), f"after step {number}, {done}"
    embedded_site.close()
