"""What only the T-SQL side has: installing, scripts, views, and procedures for people with no Python."""

import re
import secrets
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import pytest

from jobguard.model.errors import JobguardError
from jobguard.runtime.check import check
from jobguard.runtime.guard import Guard
from jobguard.store import admin
from jobguard.store.backend import SCHEMA_VERSION
from jobguard.store.queue import Queue
from jobguard.store.store import Store
from tests.support.site import jobguard, on_demand, policy
from tests.support.tsql import STAND_IN, batches_of, connection_string

SQL = Path(__file__).parents[2] / "sql"


@pytest.fixture
def reinstalled(engine_site):
    """For a test that replaces the schema, and with it the settable clock."""
    yield engine_site
    if engine_site.backend.installed_version():
        engine_site.sql("UPDATE jobguard.settings SET schema_version = ?", SCHEMA_VERSION)
    engine_site.engine.install()


def run_script(site, text):
    site.backend.batches(batches_of(text.partition("-- Rollback:")[0]))


def rollback_of(script):
    return re.sub(r"(?m)^-- ", "", script.partition("-- Rollback:\n")[2])


def test_install_repeats_and_uninstall_leaves_only_the_jobs(engine_site, reinstalled):
    site = engine_site
    site.sandbox(now=None).add_job("ETL", attach=False)
    before = site.definition("ETL")
    assert site.run("attach", "ETL").code == 0
    site.put_policy("p", "auto_disable", jobs="ETL", failures=1)
    run_script(site, site.run("install", "--script", "--retention-days", 7).out)
    assert site.run("install", "--operator", "dba", "--json").json["schema_version"] == SCHEMA_VERSION
    assert site.sql("SELECT operator, retention_days FROM jobguard.settings") == [
        {"operator": "DBA", "retention_days": 7}
    ]
    sweeper = site.store.snapshot("jobguard sweep").job
    assert [step.subsystem for step in sweeper.steps] == ["CmdExec", "TSQL"] and sweeper.schedules[
        0
    ].repeat_seconds == 60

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
    engine_site.sql("UPDATE jobguard.settings SET schema_version = 99")
    assert "newer jobguard" in engine_site.run("install").err
    assert "schema version 99" in engine_site.run("status").err


def test_the_attach_script_and_its_rollback(engine_site):
    site, name = engine_site, "O'Brien $(X)\nGO\n数据 😀"
    site.sandbox().add_job(name, attach=False)
    site.write(policy("window", deny="daily"))
    before = site.definition(name)
    script = site.run("attach", "--script", "--policies", site.policies).out
    assert site.definition(name) == before
    for _ in range(2):
        run_script(site, script)
    assert check(Guard(site.store), name).decision.verdict.action == "skip"
    run_script(site, rollback_of(script))
    assert site.definition(name) == before


def test_the_rollback_of_an_install_takes_nothing_that_is_in_use(engine_site, reinstalled):
    site, rollback = engine_site, rollback_of(jobguard("install", "--script").out)
    assert "DROP" not in rollback_of(site.run("install", "--script").out) and "SET NOEXEC ON" in rollback
    site.sandbox().add_job("ETL")
    with pytest.raises(JobguardError, match="has attached jobs or history"):
        run_script(site, rollback)
    site.store.control("detach", "ETL")
    run_script(site, rollback)
    assert site.backend.installed_version() is None


def test_the_rollback_of_an_undelete_deletes_only_the_restored_job(engine_site):
    site, box = engine_site, engine_site.sandbox(policy("auto_delete", jobs="Trace", after="1h"))
    box.add_job("Trace")
    box.sweep("2027-03-01 12:00")
    script = site.run("undelete", "Trace", "--script").out
    box.add_job("Trace", attach=False, enabled=0)
    with pytest.raises(JobguardError, match="was not restored"):
        run_script(site, rollback_of(script))
    site.call("sp_delete_job", job_name="Trace")
    run_script(site, script)
    run_script(site, rollback_of(script))
    assert not site.sql("SELECT name FROM sysjobs WHERE name = 'Trace'")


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
    engine_site.sql("BEGIN TRANSACTION; EXEC jobguard.submit N'load'; EXEC jobguard.wake N'load', 1; ROLLBACK;")
    assert not box.agent.tables.start_requests()
    engine_site.sql("""EXEC jobguard.submit N'load', N' {"n": 1}', @start_now = 1;""")
    assert box.agent.tables.start_requests()
    assert [each.parameters for each in engine_site.queue.requests()] == [{"n": 1}]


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
            if row["name"] != "reader_right" and (row["s"] == "jobguard" or f"dbo.{row['name']}" in STAND_IN):
                site.sql(f"GRANT {rights} ON {row['s']}.[{row['name']}] TO chained;")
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
        (lambda: owner.store.run(list(admin.put_policy("p", "window", {}))), "sysadmin"),
        (lambda: app.submit("other"), "may not submit"),
        (lambda: app.sleep(box.job("Import").job_id), "may not act"),
    ):
        with pytest.raises(JobguardError, match=words):
            refused()
    app.submit("load")
    assert not box.job("Import").schedules[0].enabled
    box.sweep()
    assert box.job("Import").schedules[0].enabled and app.requests()[0].submitted_by == "jg_app"


def test_a_callers_predicate_sees_nothing_of_other_jobs(engine_site, logins):
    site, (backends, chain) = engine_site, logins
    box = site.sandbox(on_demand() + policy("window", "SECRET", deny="daily"))
    box.add_job("Import")
    site.queue.submit("load", {"card": "SECRET"}, key="SECRET")
    site.store.control("pause", "Import", "SECRET", box.now + timedelta(days=900))
    box.start("Import")
    assert site.run("grants", "--submitter", "jg_app", "--method", "load").code == 0
    assert site.run("grants", "--reader", "jg_owner").code == 0
    chain()
    for view, column in (
        ("request_log", "parameters"),
        ("request_log", "request_key"),
        ("history", "reason"),
        ("explain", "policy"),
        ("status", "pause_reason"),
    ):
        assert backends["jg_app"].query(f"SELECT 1 AS n FROM jobguard.{view} WHERE CAST({column} AS int) = 1") == []
    assert backends["jg_owner"].query("SELECT pause_reason FROM jobguard.status") == [{"pause_reason": "SECRET"}]


def test_a_lock_with_a_name_that_anybody_can_work_out_holds_nothing_up(engine_site):
    box = engine_site.sandbox(policy("window", deny="daily"))
    job = box.add_job("ETL")
    with closing(engine_site.backend.another(60)) as stranger:
        stranger.query("BEGIN TRANSACTION;")
        stranger.query("EXEC sp_getapplock ?, 'Exclusive';", f"jobguard state {job.job_id}")
        assert box.start("ETL").skipped


def test_the_verdict_step_tells_of_a_guard_that_its_own_lock_broke(engine_site):
    box = engine_site.sandbox()
    job = box.add_job("ETL")
    with closing(engine_site.backend.another(60)) as holder, closing(engine_site.backend.another(60)) as step:
        holder.query("BEGIN TRANSACTION;")
        holder.query("EXEC jobguard.lock_job ?, 'state';", job.job_id)
        with pytest.raises(JobguardError, match="guard is broken"):
            Store(step).verdict(job.job_id, 20270301, 90000)
    assert box.notices() == ["guard_error"]


@contextmanager
def replaced(site, procedure, *changes):
    """One of jobguard's procedures, changed to meet what this server cannot bring about."""
    text = next(SQL.glob(f"*/{procedure}.sql")).read_text(encoding="utf-8").replace("CREATE P", "ALTER P")
    changed = text
    for old, new in changes:
        assert old in text
        changed = changed.replace(old, new)
    site.backend.batches([changed])
    try:
        yield
    finally:
        site.backend.batches([text])


def test_an_owner_that_is_a_sysadmin_through_a_group_is_one(engine_site, logins):
    site = engine_site
    site.sandbox().add_job("ETL", owner_login_name="jg_owner", attach=False)
    site.sql("INSERT sysproxies (name, user_sid) VALUES (N'Loader', SUSER_SID(N'jg_app'));")
    no_answer = "IS_SRVROLEMEMBER(N'sysadmin', @login)", "NULL"
    # This server cannot run EXECUTE AS, so the second look is made up.
    second_look = "EXECUTE AS LOGIN = @login; SET @answer = IS_SRVROLEMEMBER(N''sysadmin''); REVERT;"
    with replaced(site, "read_owners", ("IS_SRVROLEMEMBER(N'sysadmin', SUSER_SNAME(owner_sid))", "NULL")):
        with replaced(site, "is_sysadmin", no_answer, (second_look, "THROW 50001, N''No domain.'', 1;")):
            assert "cannot tell" in site.run("grants", "ETL", "--proxy", "Loader").err
        with replaced(site, "is_sysadmin", no_answer, (second_look, "SET @answer = 1;")):
            assert site.run("attach", "ETL").code == 0


def test_the_roles_that_may_use_a_proxy_are_read(engine_site, logins):
    site = engine_site
    site.sandbox().add_job("ETL", owner_login_name="jg_owner", attach=False)
    site.sql("INSERT sysproxies (name, user_sid) VALUES (N'Loader', SUSER_SID(N'jg_app'));")
    site.sql(
        "INSERT sysproxylogin (proxy_id, sid, flags) SELECT proxy_id, d.sid, 2 "
        "FROM sysproxies, sys.database_principals AS d WHERE d.name = N'SQLAgentUserRole';"
    )
    assert "may use the proxy 'Loader'" in site.run("grants", "ETL", "--proxy", "Loader", "--script").err


@pytest.mark.parametrize("caller", ["check", "pause"])
def test_a_deadlock_is_tried_again(engine_site, caller):
    site = engine_site
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL", history=["failed"])
    site.sql("CREATE SEQUENCE dbo.jobguard_test_calls START WITH 1;")
    # A check takes the lock first for its verdict, and then for its change.
    call = 2 if caller == "check" else 1
    victim = f"SET @code = NEXT VALUE FOR dbo.jobguard_test_calls; SET @code = IIF(@code = {call}, -3, 0);"
    try:
        with replaced(site, "lock_job", ("IF @code >= 0 OR", f"{victim} IF @code >= 0 OR")):
            if caller == "check":
                assert box.start("ETL").notices == ["muted"] and box.job("ETL").operator is None
            else:
                site.sql("EXEC jobguard.pause N'ETL', N'patching', 60;")
                assert box.start("ETL").skipped
    finally:
        site.sql("DROP SEQUENCE dbo.jobguard_test_calls;")


def test_agents_return_codes_are_heeded(engine_site, reinstalled):
    site = engine_site
    site.needs_stand_in()
    site.sandbox(now=None).add_job("ETL", attach=False)
    for procedure, command in (
        ("sp_add_jobserver", ["install"]),
        ("sp_update_jobstep", ["attach", "ETL"]),
        ("sp_update_jobstep", ["install", "--python", "C:\\new\\python.exe"]),
        ("sp_delete_job", ["uninstall"]),
    ):
        site.sql("UPDATE agent_stand_in SET returns_one = ?", procedure)
        refused = site.run(*command)
        assert refused.code == 1 and "Agent refused" in refused.err, command
        site.sql("UPDATE agent_stand_in SET returns_one = NULL")
        assert site.run(*command).code == 0


def test_agent_is_not_asked_for_a_start_that_it_would_refuse(engine_site):
    site = engine_site
    site.needs_stand_in()
    box = site.sandbox(on_demand())
    box.add_job("Import")

    def start_now():
        """When Agent was last asked."""
        site.sql("EXEC jobguard.submit N'load', @start_now = 1;")
        return site.sql("SELECT start_asked_at FROM jobguard.jobs")

    asked_once = start_now()
    box.advance("1m")
    assert start_now() == asked_once, "a start is pending"
    box.start("Import")
    asked_twice = start_now()
    site.sql("DELETE sysjobactivity;")
    box.advance("10s")
    assert start_now() == asked_twice != asked_once, "Agent has not shown the start yet"
