"""The three identities, on the embedded Agent, which can switch logins as SQL Server does."""

import json
from datetime import timedelta

import pytest

from jobguard.config.selector import Selector
from jobguard.embedded.jobs import attach_jobs
from jobguard.embedded.scripting import script_of
from jobguard.model.errors import JobguardError
from jobguard.reports.status import status_of
from jobguard.setup.attach import Options
from jobguard.setup.doctor import examine
from jobguard.setup.grants import missing_grants
from jobguard.setup.undelete import plan_undelete
from jobguard.store.backend import Access
from jobguard.sweep.run import sweep
from tests.support.site import on_demand, policy

APP, OTHER, LOADER = "CORP\\app", "CORP\\other", "CORP\\loader"


@pytest.fixture
def box(embedded_site):
    box = embedded_site.sandbox(
        on_demand() + policy("mute_alerts", failures=1) + policy("auto_delete", jobs="Trace", after="1h")
    )
    embedded_site.backend.grant(
        [Access("login", APP, APP), Access("login", OTHER, OTHER), Access("proxy", "Loader", LOADER)]
    )
    box.add_job("Import", owner_login_name=APP, attach=False)
    return box


def grant(box, name):
    grants = missing_grants(box.guard, Selector.of([name]), "Loader")
    box.store.backend.grant(grants)
    return grants


def test_each_missing_piece_is_named(box):
    for proxy, words in (
        (None, "only through a proxy"),
        ("Lodaer", "no enabled proxy"),
        ("Loader", "may not impersonate"),
    ):
        with pytest.raises(JobguardError, match=words):
            attach_jobs(box.guard, ["Import"], Options(proxy=proxy))


def test_the_least_grants_let_the_proxy_sleep_the_owners_schedule(embedded_site, box):
    assert {each for each in grant(box, "Import") if each.kind not in ("login", "user")} == {
        ("cmdexec", "Loader", "CmdExec"),
        ("proxy_user", APP, "Loader"),
        ("impersonate", LOADER, APP),
        ("role", APP, "SQLAgentUserRole"),
        ("role", APP, "jobguard_runner"),
        ("role", APP, "DatabaseMailUserRole"),
        ("role", LOADER, "jobguard_runner"),
        ("role", LOADER, "DatabaseMailUserRole"),
    }
    assert grant(box, "Import") == []
    attach_jobs(box.guard, ["Import"], Options(proxy="Loader"))
    with embedded_site.backend.session.logged_in(APP):
        embedded_site.queue.submit("load")
    assert box.start("Import").result == "succeeded" and not box.job("Import").schedules[0].enabled
    embedded_site.sql("DELETE FROM access WHERE kind = 'impersonate'")
    started = box.start("Import")
    assert started.verdict == "error" and "jobguard grants" in started.reason


def test_no_grant_impersonates_a_sysadmin_or_joins_two_owners(box):
    box.add_job("Backup", attach=False)
    box.add_job("Theirs", owner_login_name=OTHER, attach=False)
    with pytest.raises(JobguardError, match="a sysadmin, and so become one"):
        grant(box, "Backup")
    with pytest.raises(JobguardError, match="proxy of its own"):
        missing_grants(box.guard, Selector.of(["Import", "Theirs"]), "Loader")


def test_a_stranger_can_neither_see_nor_change_a_job(embedded_site, box):
    box.add_job("Backup")
    with embedded_site.backend.session.logged_in(OTHER):
        assert box.store.snapshots(every_job=True)[1] == []
        for act in (
            lambda: box.store.control("resume", "Backup"),
            lambda: embedded_site.call("sp_delete_job", job_name="Backup"),
        ):
            with pytest.raises(JobguardError, match=r"may not act|14525"):
                act()


def test_a_copy_that_the_owner_could_forge_gathers_nothing_as_a_sysadmin(embedded_site, box):
    grant(box, "Import")
    attach_jobs(box.guard, ["Import"], Options(proxy="Loader"))
    forged = {
        "name": "p",
        "source": "x",
        "since": 1,
        "definition": {"kind": "primary_replica", "jobs": "*", "database": "msdb"},
    }
    embedded_site.sql("UPDATE jobguard.jobs SET policies = ?", json.dumps([forged]))
    assert any("not run as a sysadmin" in fault for fault in sweep(box.guard).faults)


def test_undelete_never_gives_more_rights(embedded_site, box):
    box.add_job("Trace", owner_login_name=APP, attach=False)
    attach_jobs(box.guard, ["Trace"], Options(header=False))
    box.sweep("2027-03-02")
    assert plan_undelete(box.store, "Trace").operations[0].arguments["owner_login_name"] == APP
    embedded_site.backend.grant([Access("sysadmin", APP, APP)])
    with pytest.raises(JobguardError, match="has become a sysadmin"):
        plan_undelete(box.store, "Trace")
    embedded_site.sql("DELETE FROM access WHERE holder = ?", APP)
    with pytest.raises(JobguardError, match="no longer has a login"):
        plan_undelete(box.store, "Trace")


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ([("sysadmin", LOADER, LOADER)], "so could the owner"),
        ([("near_sysadmin", LOADER, LOADER)], "so could the owner"),
        ([("near_sysadmin", APP, APP)], "who can become a sysadmin"),
        ([("unknown", LOADER, LOADER)], "cannot tell whether the proxy's account"),
        ([("unknown", APP, APP)], "cannot tell whether its owner"),
        ([("proxy_user", OTHER, "Loader")], "other may use the proxy 'Loader'"),
        ([("proxy_role", "SQLAgentUserRole", "Loader")], "role SQLAgentUserRole may use"),
        ([("disabled_proxy", "Twin", LOADER), ("proxy_user", OTHER, "Twin")], "may use the proxy 'Twin'"),
    ],
)
def test_no_grant_reaches_beyond_the_job(embedded_site, box, facts, words):
    embedded_site.backend.grant(facts)
    with pytest.raises(JobguardError, match=words):
        grant(box, "Import")


def test_no_owner_gets_a_proxy_whose_account_owns_a_job(embedded_site, box):
    embedded_site.backend.grant([Access("login", LOADER, LOADER)])
    box.add_job("Payroll", owner_login_name=LOADER, attach=False)
    with pytest.raises(JobguardError, match="owns the job 'Payroll'"):
        grant(box, "Import")


def test_doctor_names_a_proxy_that_has_come_to_reach_too_far(embedded_site, box):
    embedded_site.backend.grant([Access("proxy_user", "sa", "Loader"), Access("proxy_role", "sysadmin", "Loader")])
    grant(box, "Import")
    embedded_site.backend.grant([Access("proxy_user", OTHER, "Loader")])
    attach_jobs(box.guard, ["Import"], Options(proxy="Loader"))
    assert [each.level for each in examine(lambda: box.guard) if "may use the proxy" in each.text] == ["problem"]


def redeploy(box, name, script, owner=None):
    if box.store.query("SELECT 1 FROM sysjobs WHERE name = ?", name):
        box.store.backend.call("dbo.sp_delete_job", job_name=name)
    box.store.run(script.operations(name, owner))
    box.agent.take_charge([box.job(name).job_id])
    box.advance("3m")


def test_the_sweep_puts_a_header_back_with_the_proxy_that_a_person_gave_it(box):
    plain = script_of(box.store, "Import")
    grant(box, "Import")
    attach_jobs(box.guard, ["Import"], Options(proxy="Loader"))
    redeploy(box, "Import", plain)
    assert box.sweep() == ["attached"] and box.job("Import").steps[0].proxy == "Loader"


def test_a_proxy_is_never_taken_from_a_copys_steps(box):
    box.add_job("Theirs", owner_login_name=APP, attach=False)
    grant(box, "Theirs")
    attach_jobs(box.guard, ["Theirs"], Options(proxy="Loader"))
    redeploy(box, "Copy", script_of(box.store, "Theirs"))
    assert box.start("Copy").notices == ["attached"]
    box.sweep()
    box.store.backend.call("dbo.sp_delete_jobstep", job_name="Copy", step_id=2)
    box.advance("10m")
    assert box.sweep() == ["unguarded"] and box.job("Copy").step("jobguard verdict") is None


def test_another_owner_gets_the_pause_and_the_streak_and_a_person_must_give_it_the_requests(embedded_site, box):
    plain = script_of(box.store, "Import")
    grant(box, "Import")
    attach_jobs(box.guard, ["Import"], Options(proxy="Loader"))
    embedded_site.queue.submit("load")
    box.start("Import", "failed")
    embedded_site.queue.submit("load")
    box.store.control("pause", "Import", "audit", box.now + timedelta(hours=1))
    box.sweep()
    redeploy(box, "Import", plain, owner="sa")
    assert {"stranded", "attached"} <= set(box.sweep())
    taken = box.store.snapshot("Import")
    assert (taken.enrolment.pause_reason, status_of(taken).streak) == ("audit", 1)
    assert taken.queue is None and taken.job.steps[0].proxy is None
    for _ in range(2):
        redeploy(box, "Import", plain, owner="sa")
        box.sweep()
        assert box.store.snapshot("Import").queue is None
    with pytest.raises(JobguardError, match="no method"):
        embedded_site.queue.submit("load")
    attach_jobs(box.guard, ["Import"], Options())
    assert box.store.snapshot("Import").queue.open == 1


def test_nobody_can_adopt_another_owners_job_or_see_what_it_inherits(embedded_site, box):
    box.add_job("Backup")
    redeploy(box, "Backup", script_of(box.store, "Backup"))
    job_id = box.job("Backup").job_id
    with embedded_site.backend.session.logged_in(APP):
        assert box.store.roster() == ({}, [], [], [])
        with pytest.raises(JobguardError, match="may not act"):
            box.store.adopt(job_id)
