"""The T-SQL server in JOBGUARD_TEST_CONNECTION, made ready for tests and benchmarks.

A server with no Agent gets a stand-in for it. On a real SQL Server the embedded Agent plays the service,
so the real one must be stopped, and only what the tests made is changed or removed.
"""

import re
from datetime import timedelta

import pyodbc

from jobguard.model.job import SWEEP_JOB
from jobguard.store import agent
from jobguard.store.msdb import schema
from jobguard.store.msdb.backend import Msdb
from jobguard.store.operations import Call, When
from jobguard.store.results import Results, stamp
from tests.support.tsql import STAND_IN, batches_of, connection_string

_TEST_CLOCK = """CREATE VIEW jobguard.clock AS
SELECT CAST(ISNULL(utc, SYSUTCDATETIME()) AS datetime2(3)) AS utc,
    ISNULL(offset_minutes, DATEPART(TZOFFSET, SYSDATETIMEOFFSET())) AS offset_minutes
FROM msdb.dbo.jobguard_test_clock;"""
# The embedded Agent plays the service, and has no session of Agent's.
_TEST_SERVICE = "CREATE VIEW jobguard.agent_service AS SELECT agent_is_down AS is_down FROM dbo.jobguard_test_service;"
_TABLES = """jobs unattached places timetables stretches overrides runs actions notices archives policies windows
methods submitters requests reports"""
_SETTINGS = """timezone operator swept_at policy_path launcher auto_attach sweep_gap sweep_allowance swept_well_at
stale_told_at failure_told_at sending_at"""
_MADE = {"dbo.sp_add_job": "job_name", "dbo.sp_add_operator": "name", "dbo.sp_add_category": "name"}


class Recording(Msdb):
    """Remembers what it creates in Agent, so that nothing else is ever removed."""

    made = []  # noqa: RUF012

    def call(self, procedure, **arguments):
        if procedure == "dbo.sp_start_job" and Engine.real:
            job = arguments["job_id"]
            self.query("DELETE FROM sysjobactivity WHERE job_id = ?", job)
            insert = (
                "INSERT sysjobactivity (session_id, job_id, run_requested_date) SELECT MAX(session_id), ?, GETDATE()"
            )
            self.query(f"{insert} FROM syssessions", job)
            return Results([])
        results = super().call(procedure, **arguments)
        self._note(procedure, arguments)
        return results

    def run(self, operations):
        # What is made only if it is missing may be somebody else's.
        calls = [each for each in operations if isinstance(each, Call)]
        calls += self._conditional(operations)
        super().run(operations)
        for call in calls:
            self._note(*call)

    def _conditional(self, operations):
        for condition, then in (each for each in operations if isinstance(each, When)):
            made = [call for call in then if isinstance(call, Call) and call.procedure in _MADE]
            made += self._conditional(then)
            if made and self.query(f"SELECT 1 AS holds WHERE {condition.text}", *condition.parameters):
                yield from made

    def _note(self, procedure, arguments):
        if procedure in _MADE:
            self.made.append((procedure, arguments[_MADE[procedure]]))
        if "new_name" in arguments:
            self.made.append(("dbo.sp_add_job", arguments["new_name"]))


class Engine:
    real = False

    def __init__(self):
        pyodbc.pooling = False
        self.backend = backend = Recording(connection_string())
        self.zone = None
        ours = self._exists("dbo.jobguard_test_clock")
        Engine.real = self._exists("dbo.sysjobs") and not self._exists("dbo.agent_stand_in")
        if self.real and self._exists("jobguard.jobs") and not ours:
            raise RuntimeError("jobguard is installed on this server. The engine tests need one without it.")
        if self.real and backend.query("SELECT 1 AS n FROM sys.dm_exec_sessions WHERE program_name LIKE 'SQLAgent%'"):
            raise RuntimeError("Stop the SQL Server Agent service: the engine tests play its part.")
        if ours:
            self.remove()
        self.prepare()

    def prepare(self):
        backend = self.backend
        backend.query("CREATE TABLE dbo.jobguard_test_clock (utc datetime2(3), offset_minutes int);")
        backend.query("INSERT dbo.jobguard_test_clock VALUES (NULL, NULL);")
        self._make_service()
        if not self.real:
            backend.batches(batches_of(STAND_IN))
        backend.query(
            "IF NOT EXISTS (SELECT 1 FROM syssessions) INSERT syssessions (agent_start_date) VALUES (GETDATE());"
        )

    def renew_stand_in(self):
        """The released version's tests leave their own, whose procedures take fewer parameters."""
        self.backend.query("ALTER TABLE dbo.agent_stand_in ADD returns_one nvarchar(128) NULL;")
        self.backend.query("ALTER TABLE dbo.agent_stand_in ADD renumbers_jumps bit NOT NULL DEFAULT 1;")
        procedures = [each for each in batches_of(STAND_IN) if each.strip().startswith("CREATE PROCEDURE")]
        drops = [f"DROP PROCEDURE IF EXISTS {each.split()[2]};" for each in procedures]
        self.backend.batches([*drops, "CREATE TABLE dbo.stop_requests (job_id uniqueidentifier);", *procedures])
        self._make_service()

    def _make_service(self):
        self.backend.query("CREATE TABLE dbo.jobguard_test_service (agent_is_down int);")
        self.backend.query("INSERT dbo.jobguard_test_service VALUES (0);")

    def install(self, settable_clock=True):
        batches = schema.installing([])
        batches = [_TEST_SERVICE if "CREATE VIEW jobguard.agent_service" in each else each for each in batches]
        if settable_clock:
            batches = [_TEST_CLOCK if "CREATE VIEW jobguard.clock" in each else each for each in batches]
        self.backend.batches(batches)

    def set_clock(self, now):
        offset = now and now.astimezone(self.zone).utcoffset() // timedelta(minutes=1)
        values = f"'{stamp(now)}', offset_minutes = {offset}" if now else "NULL, offset_minutes = NULL"
        self.backend.query(f"UPDATE dbo.jobguard_test_clock SET utc = {values};")

    def reset(self):
        backend = self.backend
        self.set_clock(None)
        backend.query("UPDATE dbo.jobguard_test_service SET agent_is_down = 0;")
        if not self.real:
            backend.query("DELETE syssessions; INSERT syssessions (agent_start_date) VALUES ('20200101');")
            backend.query("UPDATE agent_stand_in SET fails_with = NULL, returns_one = NULL, renumbers_jumps = 1;")
            backend.query("DELETE sent_mail; DELETE stop_requests; DELETE sysmaintplan_subplans;")
            backend.query("DELETE sysalerts; DELETE sysproxies; DELETE sysproxylogin; DELETE sysproxysubsystem;")
            backend.query(
                "IF NOT EXISTS (SELECT 1 FROM sysmail_profile) INSERT sysmail_profile (name) VALUES ('default');"
            )
        self.remove_agent_objects()
        if self._exists("jobguard.jobs"):
            backend.query(" ".join(f"DELETE jobguard.{table};" for table in _TABLES.split()))
            backend.query(
                f"UPDATE jobguard.settings SET retention_days = 90, {' = NULL, '.join(_SETTINGS.split())} = NULL;"
            )

    def remove_agent_objects(self):
        backend = self.backend
        removals = {
            "dbo.sp_add_job": ("sysjobs", "sp_delete_job @job_name"),
            "dbo.sp_add_operator": ("sysoperators", "sp_delete_operator @name"),
            "dbo.sp_add_category": ("syscategories", "sp_delete_category @class = 'JOB', @name"),
        }
        for procedure, (table, removal) in removals.items():
            for name in {name for made_by, name in Recording.made if made_by == procedure}:
                backend.query(f"IF EXISTS (SELECT 1 FROM {table} WHERE name = ?) EXEC dbo.{removal} = ?;", name, name)
        Recording.made.clear()

    def remove(self):
        backend = self.backend
        backend.uninstall([When(agent.has_job(SWEEP_JOB), [agent.delete_job(SWEEP_JOB)])])
        if not self.real:
            for kind, name in reversed(re.findall(r"CREATE (TABLE|VIEW|PROCEDURE) (dbo\.\w+)", STAND_IN)):
                backend.query(f"DROP {kind} IF EXISTS {name};")
            for role in re.findall(r"CREATE ROLE (\w+)", STAND_IN):
                backend.query(f"IF DATABASE_PRINCIPAL_ID(N'{role}') IS NOT NULL DROP ROLE {role};")
        backend.query("DROP TABLE IF EXISTS dbo.jobguard_test_clock; DROP TABLE IF EXISTS dbo.jobguard_test_service;")

    def _exists(self, name):
        return self.backend.query(f"SELECT OBJECT_ID(N'{name}') AS id;")[0]["id"] is not None
