"""What only the T-SQL side has: installing, scripts, views, and procedures for people with no Python."""

import json
import re
import secrets
import time

import pytest

from jobguard.guard.check import check
from jobguard.guard.guard import Guard
from jobguard.model.errors import JobguardError
from jobguard.store.queue import Queue
from jobguard.store.store import Store
from tests.support.site import on_demand, policy
from tests.support.tsql import STAND_IN, batches_of, connection_string


@pytest.fixture
def reinstalled(engine_site):
    """For a test that replaces the schema, and with it the settable clock."""
    yield engine_site
    engine_site.sql(
        "IF OBJECT_ID(N'jobguard.settings') IS NOT NULL EXEC (N'UPDATE jobguard.settings SET schema_version = 1;');"
    )
    engine_site.engine.install()


def run_script(site, text):
    site.backend.batches(batches_of(text.partition("-- Rollback:")[0]))


def test_install_repeats_and_uninstall_leaves_only_the_jobs(engine_site, reinstalled):
    site = engine_site
    site.sandbox(now=None).add_job("ETL", attach=False)
    before = site.definition("ETL")
    assert site.run("attach", "ETL").code == 0
    site.call("jobguard.put_policy", name="p", kind="auto_disable", settings='{"jobs": "ETL", "failures": 1}')
    run_script(site, site.run("install", "--script", "--retention-days", 7).out)
    assert site.run("install", "--operator", "dba", "--json").json["schema_version"] == 1
    assert site.sql("SELECT operator, retention_days FROM jobguard.settings") == [
        {"operator": "DBA", "retention_days": 7}
    ]
    sweeper = site.store.snapshot("jobguard sweep").job
    assert [step.subsystem for step in sweeper.steps] == ["CmdExec"] and sweeper.schedules[0].repeat_seconds == 300

    assert site.run("attach", "--python", "C:\\new\\python.exe").code == 0
    assert site.store.snapshot("jobguard sweep").job.steps[0].command.startswith('"C:\\new')

    refused = site.run("uninstall")
    assert refused.code == 1 and "policy rows" in refused.err and site.store.snapshot("ETL").enrolment
    assert site.run("uninstall", "--discard-data").code == 0
    run_script(site, site.run("uninstall", "--script").out)
    assert site.definition("ETL") == before
    assert site.sql("SELECT SCHEMA_ID(N'jobguard') AS id") == [{"id": None}]
    assert not site.sql("SELECT name FROM sysjobs WHERE name = 'jobguard sweep'")
    missing = site.run("check", "--job", "ETL")
    assert missing.code == 1 and "jobguard install" in missing.err


def test_a_newer_schema_is_left_alone(engine_site, reinstalled):
    engine_site.sql("UPDATE jobguard.settings SET schema_version = 2")
    assert "newer jobguard" in engine_site.run("install").err
    assert "schema version 2" in engine_site.run("status").err


def test_the_attach_script_and_its_rollback(engine_site):
    site, name = engine_site, "O'Brien $(X)\nGO\n数据"
    site.sandbox().add_job(name, attach=False)
    site.write(policy("window", deny="daily"))
    before = site.definition(name)
    script = site.run("attach", "--script", "--policies", site.policies).out
    assert site.definition(name) == before
    for _ in range(2):
        run_script(site, script)
    assert check(Guard(site.store), name).decision.verdict.action == "skip"
    run_script(site, re.sub(r"(?m)^-- ", "", script.partition("-- Rollback:\n")[2]))
    assert site.definition(name) == before


def test_the_controls_and_views_from_ssms(engine_site):
    site = engine_site
    box = site.sandbox(policy("mute_alerts", failures=1))
    for name in ("ETL 1", "ETL 2", "Backup"):
        box.add_job(name, category="Loads" if "ETL" in name else None, history=["succeeded", "failed"])
    site.sql("EXEC jobguard.pause @category = N'loads', @minutes = 60, @reason = N'patching';")
    site.sql("EXEC jobguard.resume N'etl 2', N'patched';")
    assert [box.start(name, "failed").result for name in ("ETL 1", "ETL 2", "Backup")] == [
        "skipped",
        "failed",
        "failed",
    ]

    (status,) = site.sql("SELECT * FROM jobguard.status WHERE job = N'ETL 1'")
    assert (status["streak"], status["pause_reason"], status["last_success"].hour) == (1, "patching", 7)
    assert "email" in status["overrides"]
    runs = site.sql("SELECT result FROM jobguard.history WHERE job = N'ETL 1' ORDER BY started_at")
    assert [row["result"] for row in runs] == ["succeeded", "failed", "skipped"]
    (why,) = site.sql("SELECT * FROM jobguard.explain WHERE job = N'ETL 1'")
    assert (why["policy"], why["last_verdict"], why["reason"]) == ("mute_alerts", "skip", "patching")

    site.sql("EXEC jobguard.run_once N'ETL ?';")
    assert not box.start("ETL 1").skipped
    site.sql("EXEC jobguard.detach N'*', N'done';")
    assert site.sql("SELECT job FROM jobguard.status") == [] and box.job("Backup").operator == "DBA"


def test_a_row_records_who_changed_it(engine_site):
    engine_site.sql(
        "INSERT jobguard.policies (name, kind, settings, changed_by) VALUES ('p', 'window', '{}', 'forged');"
    )
    (row,) = engine_site.sql("SELECT changed_by, changed_at, ORIGINAL_LOGIN() AS me FROM jobguard.policies")
    assert row["changed_by"] == row["me"] and row["changed_at"]


def test_submit_from_tsql_with_the_jobs_own_steps(engine_site):
    box = engine_site.sandbox(on_demand(load={"run": "steps"}))
    box.add_job("Import")
    box.sweep()
    with pytest.raises(JobguardError, match="after the commit"):
        engine_site.sql("BEGIN TRANSACTION; EXEC jobguard.submit N'load'; EXEC jobguard.wake N'load';")
    engine_site.sql("""EXEC jobguard.submit N'load', N' {"n": 1}', @start_now = 1;""")
    assert box.agent.tables.start_requests()
    check(box.guard, "Import")
    assert [json.loads(row["parameters"]) for row in engine_site.sql("SELECT * FROM jobguard.claimed_requests")] == [
        {"n": 1}
    ]


def test_an_agent_that_refuses_leaves_nothing_half_changed(engine_site):
    site = engine_site
    site.needs_stand_in()
    box = site.sandbox(policy("auto_disable", failures=1))
    box.add_job("ETL", history=["failed"])
    site.sql("UPDATE agent_stand_in SET fails_with = N'Agent is starting (Agent error 14258).'")
    started = box.start("ETL")
    assert started.skipped and started.notices == ["effect_failed"] and not site.store.snapshot("ETL").overrides
    site.sql("UPDATE agent_stand_in SET fails_with = NULL")
    assert box.sweep() == ["disabled"] and not box.job("ETL").enabled


@pytest.fixture
def logins(engine_site):
    """Logins that are not sysadmins. The stand-in's server has no ownership chaining, so they get the tables too."""
    site, password, made = engine_site, f"aA1-{secrets.token_hex(8)}", {}
    site.needs_stand_in()
    for name in ("jg_owner", "jg_app"):
        site.sql(f"CREATE LOGIN {name} WITH PASSWORD = '{password}';")
        made[name] = type(site.backend)(connection_string(name, password))

    def chain():
        for row in site.sql(
            "SELECT SCHEMA_NAME(schema_id) AS s, name, type FROM sys.objects WHERE type IN ('U', 'V', 'P')"
        ):
            rights = {"P": "EXECUTE", "V": "SELECT", "U": "SELECT, INSERT, UPDATE, DELETE"}[row["type"].strip()]
            if row["s"] == "jobguard" or f"dbo.{row['name']}" in STAND_IN:
                site.sql(f"GRANT {rights} ON {row['s']}.{row['name']} TO chained;")
        for name in made:
            site.sql(f"ALTER ROLE chained ADD MEMBER {name};")

    site.sql("CREATE ROLE chained;")
    yield made, chain
    site.engine.reset()
    for backend in made.values():
        backend.close()
    while site.sql("SELECT session_id FROM sys.dm_exec_sessions WHERE login_name IN ('jg_owner', 'jg_app')"):
        time.sleep(0.2)  # A login cannot be dropped until the server has noticed that it left.
    for name in made:
        site.sql(f"IF DATABASE_PRINCIPAL_ID(N'{name}') IS NOT NULL DROP USER {name};")
        site.sql(f"DROP LOGIN {name};")
    site.engine.remove()
    site.engine.prepare()
    site.engine.install()
    site.sql("DROP ROLE chained;")


def test_an_owner_acts_for_its_own_job_and_a_submitter_only_submits(engine_site, logins):
    site, (backends, chain) = engine_site, logins
    text = policy("mute_alerts", failures=1) + on_demand(load={"run": "steps"}, other={"run": "steps"})
    box = site.sandbox(text)
    site.write(text)
    box.add_job("Import", owner_login_name="jg_owner", history=["failed"], attach=False)
    box.add_job("Backup")
    site.sql("INSERT sysproxies (name, user_sid) VALUES (N'Loader', SUSER_SID(N'jg_owner'));")
    attach = ("attach", "Import", "--proxy", "Loader", "--policies", site.policies)
    assert "not in the role jobguard_runner" in site.run(*attach).err
    assert "ALTER ROLE [jobguard_runner]" in site.run("grants", "Import", "--proxy", "Loader").out
    assert site.run(*attach).code == 0
    assert site.run("grants", "--submitter", "jg_app", "--method", "load").code == 0
    assert site.run("grants", "--submitter", "jg_app", "--method", "load", "--json").json == []
    chain()

    owner, app = Guard(Store(backends["jg_owner"])), Queue(backends["jg_app"])
    assert check(owner, "Import").receipt.errors is None
    assert box.job("Import").operator is None and not box.job("Import").schedules[0].enabled
    assert [each.job.name for each in owner.store.snapshots(every_job=True)[1]] == ["Import"]
    for refused, words in (
        (lambda: check(owner, "Backup"), "may not act"),
        (lambda: owner.store.control("resume", "Backup"), "may not act"),
        (lambda: owner.store.backend.call("jobguard.put_policy", name="p", kind="window", settings="{}"), "sysadmin"),
        (lambda: app.submit("other"), "may not submit"),
        (lambda: app.sleep(box.job("Import").job_id), "may not act"),
    ):
        with pytest.raises(JobguardError, match=words):
            refused()
    app.submit("load")
    assert not box.job("Import").schedules[0].enabled
    box.sweep()
    assert box.job("Import").schedules[0].enabled and app.requests()[0].submitted_by == "jg_app"
