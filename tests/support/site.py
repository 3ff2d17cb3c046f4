"""One place to run a test: an embedded Agent in a file, or the T-SQL server."""

import json
import os
import sqlite3
import subprocess
import sys
import textwrap
import tomllib
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from jobguard.embedded.play import Play
from jobguard.embedded.scenario import Scenario
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.model.times import parse_zone
from jobguard.store import admin
from jobguard.store.queue import Queue
from jobguard.store.store import Store
from jobguard.testing import Sandbox
from tests.support.tsql import connection_string

MONDAY = "2027-03-01 09:00"
FULL = os.environ.get("JOBGUARD_TEST_SCALE") == "full"
JOBGUARD = [sys.executable, "-X", "utf8", "-m", "jobguard"]


def policy(kind, name=None, jobs="*", **settings):
    """The text of one policy."""
    lines = [
        f"{key.rstrip('_')} = {json.dumps(value)}" for key, value in {"kind": kind, "jobs": jobs, **settings}.items()
    ]
    return "\n".join([f"[policy.{name or kind}]", *lines, ""])


def on_demand(jobs="Import", **methods):
    tables = [
        "\n".join(
            [f"[policy.imports.method.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in each.items()), ""]
        )
        for name, each in (methods or {"load": {"run": "command", "command": ["load.exe"]}}).items()
    ]
    return policy("on_demand", "imports", jobs) + "".join(tables)


def plugin_package(folder, kind, source):
    """Install a plugin's source in a folder. Returns the environment in which a process finds it."""
    (folder / "acme_plugin.py").write_text(source)
    info = folder / "acme-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[jobguard]\n{kind} = acme_plugin\n")
    return {"PYTHONPATH": str(folder)}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def jobguard(*arguments, **environment):
    """Run the real command line in a process of its own."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("JOBGUARD_")} | environment
    command = [*JOBGUARD, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=variables, stdin=subprocess.DEVNULL, timeout=120
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.policies = folder / "policies"
        self.policies.mkdir(mode=0o755)

    @property
    def store(self):
        return Store(self.backend)

    @property
    def queue(self):
        return Queue(self.backend)

    def sandbox(self, policies="", now=MONDAY, timezone="UTC", **options):
        return Sandbox(policies, now=now, timezone=timezone, on=self._on(timezone), **options)

    def play(self, scenario):
        text = textwrap.dedent(scenario) if isinstance(scenario, str) else scenario.read_text(encoding="utf-8")
        loaded = Scenario("scenario", tomllib.loads(text))
        return Play(loaded, self._on(loaded.zone.key)).to_the_end()

    def live(self, policies, *names, **settings):
        """Jobs attached by the command line, with policy files, on the real clock."""
        self.write("# No policies yet.")
        sandbox = self.sandbox(policies, now=None)
        for name in names:
            sandbox.add_job(name, attach=False, **settings)
        self.real_clock()
        self.write(policies or "# No policies yet.")
        attached = self.run("attach", *names, "--yes", "--python-header", "--policies", self.policies)
        assert attached.code == 0, attached.err
        return sandbox

    def write(self, text, name="main.toml"):
        (self.policies / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def run(self, *arguments, **environment):
        return jobguard(*arguments, *self.target, **environment)

    def sql(self, text, *parameters):
        return self.backend.query(text, *parameters)

    def call(self, procedure, **arguments):
        return self.backend.call(procedure if "." in procedure else f"dbo.{procedure}", **arguments)

    def put_policy(self, name, kind, **settings):
        self.store.run(list(admin.put_policy(name, kind, settings)))

    def definition(self, name):
        """Everything about a job that `detach` and `undelete` must give back."""
        (job,) = self.sql("SELECT * FROM sysjobs WHERE name = ?", name)
        steps = self.sql("SELECT * FROM sysjobsteps WHERE job_id = ? ORDER BY step_id", job["job_id"])
        schedules = self.sql(
            "SELECT s.* FROM sysschedules AS s JOIN sysjobschedules AS l ON l.schedule_id = s.schedule_id "
            "WHERE l.job_id = ? ORDER BY s.name",
            job["job_id"],
        )
        noise = ("job_id", "schedule_id", "version_number", "date_created", "date_modified", "step_uid", "schedule_uid")
        return [{key: value for key, value in row.items() if key not in noise} for row in (job, *steps, *schedules)]

    def mail(self):
        """The subject of each mail so far, without the server's name."""
        self.needs_stand_in()
        return [row["subject"].partition(": ")[2] for row in self.sql("SELECT subject FROM sent_mail ORDER BY id")]

    def stop_renumbering_jumps(self):
        """Inserting a step then leaves the others' jumps where they were."""
        self.needs_stand_in()
        if isinstance(self, EngineSite):
            self.sql("UPDATE agent_stand_in SET renumbers_jumps = 0")
        else:
            self.backend.session.renumbers_jumps = False

    def needs_stand_in(self):
        """For a test that breaks Agent or reads its mail."""
        if isinstance(self, EngineSite) and self.engine.real:
            pytest.skip("This test changes the server itself, so it is not run on a real SQL Server.")


class EmbeddedSite(Site):
    def __init__(self, folder):
        super().__init__(folder)
        self.path = folder / "agent.db"
        self.target = ["--embedded", self.path]
        Sqlite.new().save(self.path)
        self.backend = Sqlite.open(self.path)

    def _on(self, timezone):
        self.sql("UPDATE server SET timezone = ?", timezone)
        self.backend.session.zone = parse_zone(timezone)
        return self.backend, self.backend.set_clock

    def real_clock(self):
        self.backend.session.clock = lambda: datetime.now(UTC)

    def connect(self, autocommit):
        return sqlite3.connect(self.path, 60, isolation_level=None if autocommit else "", check_same_thread=False)

    def close(self):
        self.backend.close()


class EngineSite(Site):
    def __init__(self, engine, folder):
        super().__init__(folder)
        self.engine, self.backend = engine, engine.backend
        self.target = ["--connection", connection_string()]

    def _on(self, timezone):
        self.engine.zone = parse_zone(timezone)
        return self.backend, self.engine.set_clock

    def real_clock(self):
        self.engine.set_clock(None)

    def connect(self, autocommit):
        import pyodbc

        return pyodbc.connect(connection_string().replace("DATABASE=msdb", "DATABASE=master"), autocommit=autocommit)
