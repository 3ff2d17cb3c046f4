"""`jobguard.[check]`. It is 09:00 on a Monday."""

from datetime import timedelta

import pytest

from jobguard.model.header import CHECK, VERDICT
from jobguard.model.times import to_msdb
from tests.support.site import at, on_demand, policy
from tests.support.world import BLACKOUT


def sandbox(site, policies, *names, now="2027-03-01 09:00", timezone="UTC", **settings):
    box = site.sandbox(policies, now, timezone, header="sql")
    for name in names or ["ETL"]:
        box.add_job(name, **settings)
    return box


def pause(box, hours, name="ETL"):
    box.store.control("pause", name, "patching", box.now + timedelta(hours=hours))


def headline(box):
    return box.agent.runs[-1].output[CHECK]


def test_a_run_and_a_skip_with_no_python_and_no_sweep(site):
    box = sandbox(site, BLACKOUT)
    box.subsystems.broken = True
    assert box.start("ETL").skipped
    assert headline(box) == "Skip by policy 'hours' until 2027-03-01 17:00: inside the blackout 09:00-17:00."
    assert [box.start("ETL", at=f"2027-03-01 {time}").result for time in ("16:59:59", "17:00:05")] == [
        "skipped",
        "succeeded",
    ]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE jobguard.jobs SET timetable_id = NULL",
        "DELETE FROM jobguard.timetables",
        "DELETE FROM jobguard.stretches",
        "DELETE FROM jobguard.stretches WHERE shut_by IS NOT NULL",
        "DELETE FROM jobguard.stretches WHERE starts_at > '2027-03-02T00:00:00'",
    ],
)
def test_a_damaged_timetable_is_a_guard_error_until_the_next_sweep(site, damage):
    box = sandbox(site, BLACKOUT)
    site.sql(damage)
    started = box.start("ETL", at="2027-03-02 10:00")
    assert (started.result, started.notices[-1]) == ("guard_error", "guard_error") and "no timetable" in started.reason
    box.sweep()
    assert [box.start("ETL", at=f"2027-03-02 {time}").result for time in ("11:00", "18:00")] == ["skipped", "succeeded"]
    assert site.store.snapshot("ETL").enrolment.incident_since is None


@pytest.mark.parametrize(
    ("policies", "result"), [(BLACKOUT, "guard_error"), (policy("mute_alerts", failures=3), "succeeded")]
)
def test_past_its_end_a_start_follows_on_error(site, policies, result):
    box = sandbox(site, policies)
    assert box.start("ETL", at="2027-03-31 20:00").verdict == "run"
    started = box.start("ETL", at="2027-04-01 20:00")
    assert (started.result, started.verdict) == (result, "error") and "has run out" in started.reason


def test_a_pause_holds_past_the_end_and_the_error_is_told(site):
    box = sandbox(site, BLACKOUT)
    pause(box, 24 * 50)
    started = box.start("ETL", at="2027-04-05 20:00")
    assert started.skipped and "guard_error" in started.notices


def test_a_pause_gives_its_end_on_the_clock_as_it_will_be(site):
    box = sandbox(site, "", now="2027-03-27 09:00", timezone="Europe/Paris")
    pause(box, 2)
    box.start("ETL")
    assert headline(box) == "Skip by a pause until 2027-03-27 11:00: patching."
    pause(box, 48)
    box.start("ETL")
    assert headline(box) == "Skip by a pause until 2027-03-29 10:00:05: patching."


def test_resume_ends_a_delay_at_once_and_leaves_a_window(site):
    box = sandbox(site, policy("delay", failures=1, for_="1d") + BLACKOUT, history=["failed"])
    assert box.start("ETL").policy == "delay"
    site.store.control("resume", "ETL")
    assert box.start("ETL").policy == "hours"
    assert box.start("ETL", "failed", at="2027-03-01 18:00").result == "failed"
    box.sweep()
    assert box.start("ETL").policy == "delay"


def test_the_sweep_tells_of_a_delay_and_a_starved_job_once_a_start_is_held(site):
    box = sandbox(
        site,
        policy("delay", failures=1, for_="1d") + policy("window", allow="02:00-03:00"),
        history=["failed"],
        every="1d",
    )
    assert box.sweep() == []
    for told in (["starved", "delayed"], []):
        box.start("ETL")
        assert box.sweep() == told


def test_run_once_passes_one_start_but_no_firm_skip_or_later_pause(site):
    box = sandbox(site, BLACKOUT + policy("auto_delete", jobs="ETL", after="2027-03-02"))
    site.store.control("run_once", "ETL")
    assert [box.start("ETL").reason for _ in range(2)] == [
        "somebody let this start through with run-once",
        "inside the blackout 09:00-17:00",
    ]
    site.store.control("run_once", "ETL")
    pause(box, 1)
    assert box.start("ETL").policy == "(pause)"
    box.advance("38h")
    site.store.control("run_once", "ETL")
    assert box.start("ETL", at="2027-03-03 00:00").policy == "auto_delete"


def test_a_run_that_run_once_let_in_is_not_stopped(site):
    box = sandbox(site, policy("window", allow="10:00-11:00", on_close="stop"))
    site.store.control("run_once", "ETL")
    box.hold("ETL")
    assert box.sweep("2027-03-01 11:10") == [] and box.finish("ETL") == "succeeded"


def test_the_replicas_role_is_read_at_each_start(embedded_site):
    box = embedded_site.sandbox(policy("primary_replica", database="Sales"), header="sql")
    box.set_primary("Sales", True)
    box.add_job("ETL")
    assert box.start("ETL").result == "succeeded"
    box.set_primary("Sales", False)
    assert box.start("ETL").reason == "this replica is not the primary for Sales"


def test_a_database_that_has_gone_is_a_guard_error(engine_site):
    engine_site.sql("CREATE DATABASE jobguard_sales;")
    try:
        box = sandbox(engine_site, policy("primary_replica", database="jobguard_sales"))
        assert box.start("ETL").result == "succeeded"
    finally:
        engine_site.sql("DROP DATABASE jobguard_sales;")
    started = box.start("ETL")
    assert started.result == "guard_error" and "There is no database 'jobguard_sales'" in started.reason


def test_places_are_counted_at_each_start_and_the_sweep_makes_up(site):
    box = sandbox(site, policy("exclusive"), "O'Brien", "B", every="1d")
    box.hold("O'Brien")
    assert box.start("B").reason == "it must wait its turn while 'O'Brien' is running"
    box.finish("O'Brien")
    box.sweep("2027-03-01 09:05")
    assert box.started == ["B"] and headline(box).startswith("Run: started by the sweep for policy 'exclusive'")


def test_requests_are_claimed_retried_and_settled_with_no_sweep(site):
    box = sandbox(site, on_demand(load={"run": "steps", "attempts": 2}), "Import")

    def stands():
        (row,) = site.sql("SELECT status FROM jobguard.requests")
        return row["status"], box.job("Import").schedules[0].enabled

    site.queue.submit("load")
    assert box.start("Import", "failed").result == "failed"
    assert box.start("Import").reason == "requests are waiting, but none is due to run now" and stands() == (
        "pending",
        True,
    )
    assert box.start("Import", at="2027-03-01 09:02").result == "succeeded"
    assert box.start("Import").reason == "no request is waiting" and stands() == ("done", False)


def test_observing_policies_hold_nothing_and_show_in_history(site):
    box = sandbox(
        site, policy("window", deny="09:00-17:00", mode="observe") + policy("exclusive", mode="observe"), "A", "B"
    )
    box.hold("A")
    assert box.start("B").result == "succeeded"
    box.sweep()
    assert site.sql("SELECT observed FROM jobguard.runs ORDER BY id")[-1]["observed"] == (
        "'window' would skip (inside the blackout 09:00-17:00); "
        "'exclusive' would skip (it must wait its turn while 'A' is running)"
    )


def test_a_skip_that_would_delete_the_job_is_an_error(site):
    box = sandbox(site, BLACKOUT)
    site.call("sp_update_job", job_name="ETL", delete_level=1)
    assert box.start("ETL").result == "guard_error" and box.job("ETL")


def test_a_check_that_no_longer_leads_to_work_is_an_error(site):
    box = sandbox(site, BLACKOUT)
    site.call("sp_update_jobstep", job_name="ETL", step_id=1, on_success_action=1, on_success_step_id=0)
    assert box.start("ETL", at="2027-03-01 18:00").result == "guard_error"


def test_with_the_sweep_gone_a_mute_ends_and_that_is_told_daily(site):
    box = sandbox(site, policy("mute_alerts", failures=1), history=["failed"])
    box.sweep_every = timedelta(minutes=1)
    assert box.sweep() == ["muted"] and not box.start("ETL", "failed").alerted
    assert box.start("ETL", at="2027-03-01 09:20").notices == ["sweep_stale"] and box.job("ETL").operator == "DBA"
    assert [box.start("ETL", at=time).notices for time in ("2027-03-02 09:00", "2027-03-02 10:00")] == [
        [],
        ["sweep_stale"],
    ]


def test_a_server_that_has_never_had_a_sweep_is_told_after_a_day(site):
    box = sandbox(site, "")
    assert [box.start("ETL", at=f"2027-03-02 {time}").notices for time in ("08:00", "10:00")] == [[], ["sweep_stale"]]


def test_the_commands_as_written_give_all_three_results_under_agents_options(engine_site):
    site = engine_site
    box = sandbox(site, BLACKOUT)
    job = box.job("ETL")
    connection = site.connect(autocommit=True)
    connection.execute("USE msdb; SET QUOTED_IDENTIFIER OFF;")

    def step(name, start):
        command = job.step(name).command.replace("$(ESCAPE_NONE(JOBID))", f"'{job.job_id}'")
        for token, value in zip(("STRTDT", "STRTTM"), to_msdb(start), strict=True):
            command = command.replace(f"$(ESCAPE_NONE({token}))", str(value))
        try:
            return True, connection.execute(command).messages[0][1].rpartition("]")[2]
        except Exception as error:
            return False, error.args[1].rpartition("[SQL Server]")[2]

    def header(time):
        site.engine.set_clock(start := at(time))
        passed, said = step(CHECK, start)
        return said, passed or step(VERDICT, start)[0]

    assert header("2027-03-01 08:30") == ("Run: no policy blocks this start.", True)
    said, succeeded = header("2027-03-01 09:30")
    assert said.startswith("Skip by policy 'hours' until 2027-03-01 17:00") and succeeded
    said, succeeded = header("2027-05-01 08:30")
    assert said.startswith("Error: The job's timetable has run out") and not succeeded
    connection.close()


def test_a_start_is_judged_aright_when_the_clocks_change_before_its_check(engine_site):
    box = sandbox(engine_site, policy("window", deny="00:00-01:30"), now="2027-03-28 00:00", timezone="Europe/Paris")
    engine_site.engine.set_clock(at("2027-03-28 01:00:01"))
    engine_site.store.check_by_timetable(box.job("ETL").job_id, 20270328, 15959)
    assert engine_site.sql("SELECT verdict FROM jobguard.runs") == [{"verdict": "run"}]


def test_the_views_show_what_lies_ahead(engine_site):
    box = sandbox(engine_site, policy("window", deny="09:00-17:30"))
    box.sweep()

    def ahead(view):
        (row,) = engine_site.sql(f"SELECT shut_by, next_open, next_work, timetable_ends FROM jobguard.{view}")
        return [each.strftime("%m-%d %H:%M") if hasattr(each, "strftime") else each for each in row.values()]

    assert ahead("status") == ahead("explain") == ["window", "03-01 17:30", "03-01 18:00", "04-01 09:00"]
    pause(box, 25)
    assert ahead("status")[:3] == ["(pause)", "03-02 17:30", None]
    box.sweep()
    assert ahead("status")[2] == "03-02 18:00"


def test_depends_never_goes_by_what_has_changed_since_the_sweep(site):
    box = sandbox(site, policy("depends", jobs="Report", on="Load"), "Load", "Report", every="1d")
    box.start("Load")
    box.sweep()
    assert [box.start("Report").result for _ in range(2)] == ["succeeded", "skipped"]
    box.start("Load")
    box.sweep("2027-03-01 09:05")
    assert box.started == ["Report"] and box.agent.runs[-1].result == "succeeded"
    box.start("Load")
    box.sweep("2027-03-01 09:10")
    box.hold("Load", at="2027-03-01 09:11")
    assert (
        box.start("Report").reason
        == "this job or one it depends on has run since the last sweep, so the next sweep decides"
    )


@pytest.mark.parametrize("loads", [0, 1])
def test_with_the_sweep_gone_depends_is_a_guard_error_whatever_it_last_said(site, loads):
    box = sandbox(site, policy("depends", jobs="Report", on="Load"), "Load", "Report", every="1d")
    box.sweep_every = timedelta(minutes=1)
    for _ in range(loads):
        box.start("Load")
    box.sweep()
    started = box.start("Report", at="2027-03-01 10:00")
    assert started.result == "guard_error" and "no sweep is running" in started.reason


def test_outcomes_outlast_agents_history_while_the_sweep_is_gone(site):
    box = sandbox(site, policy("window", deny="12:00-18:00"))
    box.sweep_every = timedelta(minutes=1)
    box.sweep()
    for work, time in ("succeeded", "10:00"), ("failed", "11:00"), ("succeeded", "12:00"):
        box.start("ETL", work, at=f"2027-03-01 {time}")
    box.agent.tables.purge_history()
    box.sweep()
    assert [row["result"] for row in site.sql("SELECT result FROM jobguard.runs ORDER BY id")] == [
        "succeeded",
        "failed",
        "skipped",
    ]
