"""No request is stranded in silence. It is 09:00 on a Monday."""

import pytest

from tests.support.site import on_demand

STEPS = {"run": "steps"}
LOAD = on_demand(load=STEPS)


def rename_the_method(world):
    world.site.write(on_demand(import_=STEPS))
    assert world.run("attach", "Import").code == 0


def end_the_schedule(world):
    schedule_id = world.box.job("Import").schedules[0].schedule_id
    world.site.call("sp_update_schedule", schedule_id=schedule_id, active_start_date=20270101, active_end_date=20270228)


def attach_without_the_policy(world):
    world.site.write("# None.")
    assert world.run("attach", "Import").code == 0


CAUSES = {
    "no longer has that method": rename_the_method,
    "schedule has ended": end_the_schedule,
    "is disabled": lambda world: world.site.call("sp_update_job", job_name="Import", enabled=0),
    "is not attached": lambda world: world.run("detach", "Import"),
    "has been deleted": lambda world: world.site.call("sp_delete_job", job_name="Import"),
    "job no longer has": attach_without_the_policy,
}


@pytest.mark.parametrize("words", CAUSES)
def test_each_cause_is_told_within_the_hour_then_daily_and_by_doctor(world, words):
    world.guard(LOAD, "Import")
    world.site.queue.submit("load")
    CAUSES[words](world)
    assert any(words in each["text"] for each in world.run("doctor", "--json").json if each["topic"] == "requests")
    told = [world.sweep(after).count("stranded") for after in ("1m", "20m", "20m", "24h")]
    assert told == [0, 1, 0, 1] and words in world.text("stranded")


def test_a_paused_job_strands_nothing(world):
    world.guard(LOAD, "Import")
    world.site.queue.submit("load")
    world.run("pause", "Import", "--for", "2d", "--reason", "patching")
    assert world.sweep("2h") == []


@pytest.mark.parametrize("new_job", ["A import", "Z import"])
def test_requests_follow_their_method(world, new_job):
    world.guard(on_demand(load=STEPS, tidy=STEPS), "Import")
    world.site.queue.submit("load")
    world.box.add_job(new_job, attach=False)
    world.site.write(on_demand(tidy=STEPS) + on_demand(new_job, load=STEPS).replace("imports", "moved"))
    assert world.run("attach", "--yes").code == 0
    assert [world.start(name).result for name in ("Import", new_job)] == ["skipped", "succeeded"]
    assert world.sweep("1h") == [] and world.site.queue.requests()[0].status == "done"


@pytest.mark.parametrize(("attempts", "told"), [(1, ["request_failed"]), (2, [])])
def test_a_request_that_fails_because_its_run_was_lost_is_told(site, attempts, told):
    box = site.sandbox(on_demand(load=STEPS | {"attempts": attempts}))
    box.add_job("Import")
    site.queue.submit("load")
    box.hold("Import")
    box.agent.stop()
    box.agent.restart()
    box.agent.tables.purge_history()
    site.sql("UPDATE sysjobservers SET last_run_outcome = 5")
    assert box.start("Import", at="2027-03-01 09:30").notices == told and box.sweep() == []


def test_one_that_fails_with_its_run_is_left_to_agents_alert(site):
    box = site.sandbox(LOAD)
    box.add_job("Import")
    site.queue.submit("load")
    assert box.start("Import", "failed").alerted and box.sweep() == []


@pytest.mark.parametrize(("now", "started"), [("09:00:20", ["Import"]), ("18:00:20", [])])
def test_the_sweep_starts_the_job_only_in_its_schedules_hours(site, now, started):
    box = site.sandbox(LOAD)
    schedule_id = box.add_job("Import").schedules[0].schedule_id
    site.queue.submit("load")
    site.call("sp_update_schedule", schedule_id=schedule_id, enabled=0, active_start_time=80000, active_end_time=170000)
    box.sweep(f"2027-03-01 {now}")
    assert box.started == started and box.job("Import").schedules[0].enabled
