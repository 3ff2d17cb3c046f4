"""Putting the header in, and taking it out again."""

import random

import pytest

from jobguard.config.selector import Selector
from jobguard.embedded.jobs import add_job, add_schedule, attach_jobs
from jobguard.model.errors import JobguardError
from jobguard.model.inspection import header_fault
from jobguard.model.launcher import Launcher, read_command
from jobguard.reports.status import status_of
from jobguard.setup import attach
from jobguard.setup.undelete import plan_undelete
from tests.support.site import FULL, on_demand, policy


def random_job(site, name, chance):
    add_job(site.store, name, "Loads", "DBA", description="d\r\n'é", notify_level_eventlog=3)
    add_schedule(site.store, name, f"{name} s", {"freq_type": 4, "freq_interval": 1, "active_start_date": 20270101})
    steps = range(1, chance.randint(1, 6) + 1)
    for step in steps:
        site.call(
            "sp_add_jobstep",
            job_name=name,
            step_name=f"s{step}",
            command=f"SELECT '\"\\{step}';\n--",
            retry_attempts=step,
        )
    for step in steps:
        routes = {}
        for route in ("on_success", "on_fail"):
            others = [each for each in range(1, len(steps) + 2) if each != step]
            action = chance.randint(1, 4)
            # SSMS leaves a stale target behind an action that does not use it.
            routes |= {
                f"{route}_action": action,
                f"{route}_step_id": chance.choice(others if action == 4 else [0, 0, *steps]),
            }
        site.call(
            "sp_update_jobstep",
            job_name=name,
            step_id=step,
            additional_parameters=chance.choice([None, "<x/>"]),
            **routes,
        )
    site.call("sp_update_job", job_name=name, start_step_id=chance.choice(steps))


def plan_for(box, name, **options):
    return attach.plan(box.guard, Selector.of([name]), attach.Options(**options))[0]


@pytest.mark.parametrize("jumps", ["renumbered", "left alone"])
def test_attach_then_detach_gives_back_any_step_graph(site, jumps):
    if jumps == "left alone":
        site.stop_renumbering_jumps()
    box, chance = site.sandbox(on_demand("job 1")), random.Random(5)
    for number in range(200 if FULL else 25):
        name = f"job {number}"
        random_job(site, name, chance)
        before, steps = site.definition(name), box.job(name)
        for _ in range(chance.randint(1, 2)):
            attach_jobs(box.guard, [name], attach.Options(on_error=chance.choice(["run", "fail"])))
        guarded = box.job(name)
        added = len(guarded.steps) - len(steps.steps)
        assert header_fault(site.store.snapshot(name)) is None
        for old, new in zip(steps.steps, guarded.steps[added:], strict=True):
            for was, now in ((old.on_success, new.on_success), (old.on_fail, new.on_fail)):
                assert new.target(now) == (old.target(was) and old.target(was) + added)
        site.store.control("detach", name)
        assert site.definition(name) == before


def test_undelete_gives_back_any_job_disabled(site):
    box, chance = (
        site.sandbox(policy("auto_delete", jobs="job *", after="1h") + policy("mute_alerts", failures=1)),
        random.Random(7),
    )
    names = [f"job {number}" for number in range(8)]
    for name in names:
        random_job(site, name, chance)
    shared = box.add_job("Other").schedules[0].schedule_id
    site.call("sp_attach_schedule", job_name="job 0", schedule_id=shared)
    before = {name: site.definition(name) for name in names}
    attach_jobs(box.guard, names, attach.Options())
    assert box.sweep("2027-03-02") == ["deleted"] * 8
    for name in names:
        site.backend.run(plan_undelete(site.store, name.upper()).operations)
        assert site.definition(name) == [before[name][0] | {"enabled": 0}, *before[name][1:]]
    assert box.job("Other").schedules[0].shared
    with pytest.raises(JobguardError, match="exists"):
        plan_undelete(site.store, "job 0")


def test_undelete_brings_back_the_muted_operator_and_the_alert(site):
    site.needs_stand_in()
    box = site.sandbox(policy("auto_delete", jobs="Trace", after="1h") + policy("mute_alerts", failures=1))
    site.sql(
        "INSERT INTO sysalerts (name, job_id) VALUES ('Deadlock', ?)", box.add_job("Trace", history=["failed"]).job_id
    )
    box.sweep()
    box.start("Trace", at="2027-03-02")
    site.backend.run(plan_undelete(site.store, "Trace", "Trace again").operations)
    job = box.job("Trace again")
    assert (job.operator, job.delete_level) == ("DBA", 0) and site.sql("SELECT job_id FROM sysalerts") == [
        {"job_id": job.job_id}
    ]


def test_on_error_follows_the_policies_unless_set_by_hand(site):
    box = site.sandbox(policy("auto_delete", jobs="J?", after="2027-03-10"))
    for name in ("J1", "J2", "J3"):
        box.add_job(name)
    attach_jobs(box.guard, ["J2"], attach.Options(on_error="run"))
    attach_jobs(box.guard, ["J2"], attach.Options())

    def on_errors(when):
        box.sweep(when)
        return [status_of(each).on_error for each in site.store.snapshots()[1]]

    assert on_errors("2027-03-03") == ["run", "run", "run"]
    assert on_errors("2027-03-04") == ["fail", "run", "fail"]
    site.call("sp_update_jobstep", job_name="J3", step_id=2, on_fail_action=4, on_fail_step_id=3)
    assert on_errors("2027-03-05") == ["fail", "run", "run"]
    box.set_policies("")
    assert on_errors("2027-03-06") == ["run", "run", "run"]


def test_a_header_that_would_end_the_job_silently_fails_it(site):
    """Deleting a job's first step in SSMS resets the jump to it to "quit with success"."""
    box = site.sandbox()
    box.add_job("ETL")
    site.call("sp_add_jobstep", job_name="ETL", step_name="second")
    site.call("sp_delete_jobstep", job_name="ETL", step_id=3)
    started = box.start("ETL")
    assert started.result == "guard_error" and "rewired" in started.reason and started.alerted
    attach_jobs(box.guard, ["ETL"], attach.Options())
    assert box.start("ETL").result == "succeeded"


def test_a_step_that_the_header_jumps_over_is_told(site):
    box = site.sandbox()
    box.add_job("ETL")
    site.call("sp_add_jobstep", job_name="ETL", step_id=3, step_name="new first step", on_success_action=3)
    assert [box.start("ETL").notices for _ in range(2)] == [["rewired"], []]
    attach_jobs(box.guard, ["ETL"], attach.Options())
    assert box.job("ETL").steps[0].on_success == (4, 3)


def test_a_running_job_is_refused(site):
    box = site.sandbox()
    operations = plan_for(box, box.add_job("ETL").name).operations
    box.agent.tables.started(box.job("ETL").job_id, box.now)
    assert "running" in plan_for(box, "ETL").notes[0]
    for act in (lambda: site.backend.run(operations), lambda: site.store.control("detach", "ETL")):
        with pytest.raises(JobguardError, match="is running"):
            act()


def test_what_a_skip_would_harm_is_refused_or_named(embedded_site):
    box = embedded_site.sandbox()
    box.add_job("Once", attach=False, delete_level=3)
    box.add_job("Chatty", attach=False, notify_level_email=3)
    assert plan_for(box, "Once").action == "refuse" and "delete itself" in plan_for(box, "Once").notes[0]
    assert plan_for(box, "Chatty").action == "attach" and "on success" in plan_for(box, "Chatty").notes[-1]


def test_a_job_set_to_delete_itself_after_attach_is_not_skipped_away(site):
    box = site.sandbox(policy("window", deny="daily"))
    box.add_job("ETL")
    site.call("sp_update_job", job_name="ETL", delete_level=1)
    assert box.start("ETL").result == "guard_error" and box.job("ETL")


def test_on_demand_needs_a_schedule_and_a_method_of_its_own(site):
    box = site.sandbox(on_demand("Import*"))
    first = box.add_job("Import")
    with pytest.raises(JobguardError, match="'load' already belongs to the job 'Import'"):
        box.add_job("Import 2")
    assert len(box.job("Import 2").steps) == 0
    site.call("sp_attach_schedule", job_name="Import 2", schedule_id=first.schedules[0].schedule_id)
    assert "'Import schedule' is shared" in plan_for(box, "Import").notes[0]


def test_a_bulk_attach_leaves_out_what_sql_server_manages(embedded_site):
    box = embedded_site.sandbox(policy("auto_disable", jobs=["*", "LSCopy"], failures=3))
    jobs = {
        "ETL": None,
        "Agent": "REPL-LogReader",
        "cdc.Sales_capture": None,
        "LSBackup": "Log Shipping",
        "LSCopy": "Log Shipping",
        "Everywhere": "Fleet",
        "jobguard sweep": None,
    }
    for name, category in jobs.items():
        box.add_job(name, category=category, attach=False)
    embedded_site.sql("UPDATE syscategories SET category_type = 2 WHERE name = 'Fleet'")
    plans = {each.job: each for each in attach.plan(box.guard, None, attach.Options())}
    assert [name for name, each in plans.items() if each.action == "attach"] == ["ETL", "LSCopy"]
    assert "change data capture" in plans["cdc.Sales_capture"].notes[0]


def test_a_job_with_no_header_is_muted_disabled_and_deleted_by_the_sweep(site):
    text = (
        policy("mute_alerts", failures=1)
        + policy("auto_disable", failures=2)
        + policy("auto_delete", jobs="ETL", after="1d")
    )
    box = site.sandbox(text + policy("window", allow="Mon"))
    box.add_job("ETL", attach=False)
    assert "'window' needs a header" in plan_for(box, "ETL", header=False).notes[0]
    box.set_policies(text)
    attach_jobs(box.guard, ["ETL"], attach.Options(header=False))
    assert len(box.job("ETL").steps) == 1
    with pytest.raises(JobguardError, match="no header"):
        site.store.control("run_once", "ETL")
    for expected in (["muted"], ["disabled"]):
        box.start("ETL", "failed")
        assert box.sweep() == expected
    assert box.sweep("2027-03-02 09:00") == ["deleted"]


def test_attaching_again_keeps_the_listener_and_other_folders_jobs(embedded_site):
    site = embedded_site
    box = site.live(policy("auto_disable", jobs="ETL", failures=3), "ETL")
    box.add_job("Backup", attach=False)
    (other := site.folder / "other.toml").write_text(policy("auto_disable", jobs="Backup", failures=3))
    assert [each["job"] for each in site.run("attach", "--policies", other, "--step-server", "ag1", "--json").json] == [
        "Backup"
    ]
    assert [
        each["policies"] for each in site.run("attach", "--python", "C:\\new\\python.exe", "--json", "--yes").json
    ] == [["auto_disable"]] * 2
    assert (
        box.job("Backup")
        .steps[0]
        .command.startswith('"C:\\new\\python.exe" -I -X utf8 -m jobguard check --server "ag1" ')
    )


def test_step_commands_are_quoted_for_windows():
    command = Launcher(r"C:\Program Files\jobguard\python.exe").command("check")
    assert command.startswith(
        r'"C:\Program Files\jobguard\python.exe" -I -X utf8 -m jobguard check --server "$(ESCAPE_DQ'
    )
    assert read_command(command).launcher == Launcher(r"C:\Program Files\jobguard\python.exe")
    for path in ("%TEMP%", 'a"b', "$(JOBNAME)"):
        with pytest.raises(JobguardError, match="cannot carry"):
            Launcher(path).command("check")


@pytest.mark.parametrize("level", [2, 3])
def test_a_muted_job_whose_operator_is_gone_can_be_detached(site, run, level):
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL", operator="Night shift", history=["failed"], notify_level_email=level)
    box.sweep()
    site.call("sp_delete_operator", name="Night shift")
    detached = run("detach", "ETL")
    assert detached.code == 0 and "'Night shift' no longer exists" in detached.err
    assert [step.name for step in box.job("ETL").steps] == ["work"] and box.notices()[-1] == "effect_failed"


def test_several_jobs_need_a_terminal_or_yes(site, run):
    box = site.sandbox()
    for name in ("A", "B", "C"):
        box.add_job(name, attach=False)
    for extra in ([], ["--json"]):
        refused = run("attach", "A", "B", *extra)
        assert refused.code == 1 and "--yes" in refused.err and site.store.snapshots()[1] == []
    assert run("attach", "A", "B", "--plan").code == run("attach", "C").code == run("attach", "*", "--yes").code == 0
