"""Headers that are stripped, rerouted, overwritten or gone round."""

import pytest

from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, VERDICT
from jobguard.model.launcher import Launcher
from jobguard.setup.unattended import Unattended
from jobguard.store import agent
from tests.support.site import policy
from tests.support.world import BLACKOUT

THEIRS = "EXEC dbo.LoadSales;"
BREAKAGES = {
    "all steps replaced": [("sp_delete_jobstep", {"step_id": 0}), ("sp_add_jobstep", {"step_name": "work"})],
    "check deleted": [("sp_delete_jobstep", {"step_id": 1})],
    "verdict deleted": [("sp_delete_jobstep", {"step_id": 2})],
    "skip rerouted": [("sp_update_jobstep", {"step_id": 1, "on_fail_action": 4, "on_fail_step_id": 3})],
    "subsystem": [("sp_update_jobstep", {"step_id": 1, "subsystem": "TSQL"})],
    "success code": [("sp_update_jobstep", {"step_id": 1, "cmdexec_success_code": 10})],
    "database": [("sp_update_jobstep", {"step_id": 2, "database_name": "master"})],
    "command emptied": [("sp_update_jobstep", {"step_id": 1, "command": ""})],
    "step in front": [("sp_add_jobstep", {"step_id": 1, "step_name": "new", "on_success_action": 3})],
    "step inside": [("sp_add_jobstep", {"step_id": 2, "step_name": "new"})],
}
OVERWRITES = {
    "check": {"step_id": 1, "command": THEIRS, "subsystem": "TSQL"},
    "check, renamed": {"step_id": 1, "command": THEIRS, "subsystem": "TSQL", "step_name": "Load"},
    "check, added to": {"step_id": 1, "command": f"{Launcher().command('check')} & load.exe"},
    "verdict": {"step_id": 2, "command": THEIRS},
    "verdict, renamed": {"step_id": 2, "command": THEIRS, "step_name": "Load"},
}


def change(world, calls):
    for procedure, arguments in calls:
        world.site.call(procedure, job_name="ETL", **arguments)


@pytest.mark.parametrize("cured_by", ["the sweep", "the printed cure"])
@pytest.mark.parametrize("how", BREAKAGES)
def test_a_header_that_is_gone_or_broken_is_put_back(world, how, cured_by):
    world.guard(BLACKOUT, "ETL")
    change(world, BREAKAGES[how])
    (problem,), (status,) = world.problems(), world.run("status", "--json").json
    assert status["unguarded"] in problem["text"] and world.run("explain", "ETL", "--json").json["verdict"] == "run"
    if cured_by == "the sweep":
        assert (world.sweep("1m"), world.sweep("1m")) == ([], ["attached"])
        assert ("'new' had been added" in world.text("attached")) == how.startswith("step in")
    else:
        world.follow(problem["cure"])
    assert world.problems() == [] and world.start("ETL").skipped
    assert world.start("ETL", at="2027-03-01 18:00").result == "succeeded" and "work" in world.box.agent.runs[-1].output


def test_a_start_step_that_a_person_moved_is_left_and_told_daily_until_the_cure(world):
    world.guard(BLACKOUT, "ETL")
    world.site.call("sp_update_job", job_name="ETL", start_step_id=3)
    assert [world.sweep(after) for after in ("3m", "23h", "1h", "1h")] == [["rewired"], [], ["rewired"], []]
    assert world.box.job("ETL").start_step == 3
    assert "would not be guarded" in world.run("explain", "ETL").out.splitlines()[0]
    world.follow(world.text("rewired"))
    assert world.start("ETL").skipped and world.sweep() == []
    world.site.call("sp_update_job", job_name="ETL", start_step_id=3)
    assert world.sweep() == ["rewired"]


@pytest.mark.parametrize("how", OVERWRITES)
def test_an_overwritten_step_is_left_for_a_person_and_its_text_is_never_discarded(world, how):
    world.guard(BLACKOUT, "ETL")
    world.site.call("sp_update_jobstep", job_name="ETL", **OVERWRITES[how])
    before = world.site.definition("ETL")
    assert (world.sweep(), world.sweep("1h")) == (["rewired"], [])
    explained = world.run("explain", "ETL", "--json").json
    assert explained["verdict"] == "run" and "skip" not in explained["conclusion"] and len(world.problems()) == 1
    assert world.run("attach", "ETL").code == 1 and world.run("pause", "ETL", "--for", "1m", "--reason", "x").code == 1
    if "renamed" not in how:
        assert world.run("detach", "ETL").code == 1
        with pytest.raises(JobguardError, match="not jobguard's"):
            world.store.control("detach", "*")
    assert world.site.definition("ETL") == before

    world.site.call("sp_delete_jobstep", job_name="ETL", step_id=OVERWRITES[how]["step_id"])
    world.follow(world.text("rewired"))
    assert [step.name for step in world.box.job("ETL").steps] == [CHECK, VERDICT, "work"]
    assert world.start("ETL").skipped and world.problems() == []


@pytest.mark.parametrize(
    "command", [Launcher("C:/other/python.exe").command("check"), f'{Launcher().command("check")} --policies "C:/mine"']
)
def test_another_interpreter_or_folder_in_a_step_is_told_and_never_taken(world, command):
    world.guard(BLACKOUT, "ETL")
    written = world.box.job("ETL").step(CHECK).command
    world.store.run(agent.set_command("ETL", CHECK, command))
    assert world.sweep() == ["rewired"]
    world.site.call("sp_delete_jobstep", job_name="ETL", step_id=2)
    world.follow(world.text("rewired"))
    assert world.box.job("ETL").step(CHECK).command == written and world.start("ETL").skipped


def test_a_script_with_other_line_endings_has_the_same_header(world):
    world.guard(BLACKOUT, "ETL")
    for step in world.box.job("ETL").steps[:2]:
        world.store.run(agent.set_command("ETL", step.name, step.command.replace("\n", "\r\n") + "\r\n"))
    assert world.sweep() == [] and world.run("detach", "ETL").code == 0


def test_the_header_comes_back_from_the_last_good_copy_while_the_folder_is_broken(world):
    world.guard(BLACKOUT, "ETL")
    world.site.write("")
    change(world, BREAKAGES["all steps replaced"])
    assert set(world.sweep()) == {"attached", "policy_error"} and world.start("ETL").skipped


@pytest.mark.parametrize("why", ["running", "changing", "no steps", "jump to nowhere"])
def test_a_header_that_cannot_be_put_back_is_told_once_after_ten_minutes(world, why):
    world.guard(policy("mute_alerts", failures=3), "ETL")
    change(world, BREAKAGES["all steps replaced"][: 1 if why == "no steps" else 2])
    if why == "running":
        world.box.agent.tables.started(world.box.job("ETL").job_id, world.box.now)
    if why == "jump to nowhere":
        world.site.call("sp_update_jobstep", job_name="ETL", step_id=1, on_success_action=3)
    steps, told = world.box.job("ETL").steps, []
    for minute in range(1, 15):
        if why == "changing":
            world.site.call("sp_update_job", job_name="ETL", description=f"change {minute}")
        told += [(minute, kind) for kind in world.sweep("1m")]
    assert told == [(10, "unguarded")] and world.box.job("ETL").steps == steps


@pytest.mark.parametrize("sweeps_after", range(1, 8))
def test_a_sweep_that_meets_a_deployment_half_done_never_damages_the_job(world, sweeps_after):
    (plain,) = world.guard(BLACKOUT, "ETL")
    plain.steps[:] = [
        {"step_id": 1, "step_name": "first", "on_success_action": 4, "on_success_step_id": 3},
        {"step_id": 2, "step_name": "second"},
        {"step_id": 3, "step_name": "third", "on_fail_action": 4, "on_fail_step_id": 2},
    ]
    world.deploy(plain, "Twin")
    world.site.call("sp_delete_job", job_name="ETL")
    operations = plain._replace(schedules=[]).operations("ETL")
    world.store.run(operations[:sweeps_after])
    world.sweep("5m")
    world.store.run(operations[sweeps_after:])
    world.sweep()
    assert world.problems() == [] and world.run("detach", "ETL").code == 0
    assert world.site.definition("ETL")[1:] == world.site.definition("Twin")[1:4]


@pytest.mark.parametrize("meanwhile", ["edited", "detached", "started", "recreated"])
def test_a_job_that_changes_between_the_sweeps_look_and_its_repair_is_left_alone(world, meanwhile):
    (plain,) = world.guard(BLACKOUT, "ETL")
    change(world, BREAKAGES["all steps replaced"])
    operations, _ = Unattended(world.box.guard).plan(world.store.snapshot("ETL"))
    {
        "edited": lambda: world.site.call("sp_update_jobstep", job_name="ETL", step_id=1, command="SELECT 2;"),
        "detached": lambda: world.run("detach", "ETL"),
        "started": lambda: world.box.agent.tables.started(world.box.job("ETL").job_id, world.box.now),
        "recreated": lambda: world.deploy(plain, "ETL"),
    }[meanwhile]()
    with pytest.raises(JobguardError, match="has changed"):
        world.store.run(operations)


def test_a_change_dated_in_the_future_does_not_keep_the_header_off(world):
    world.guard(BLACKOUT, "ETL")
    world.box.advance("30d")
    change(world, BREAKAGES["all steps replaced"])
    assert world.box.sweep("2027-03-01 10:00") == ["attached"]


def test_work_that_goes_round_the_header_is_told_and_marked_only_if_it_would_have_been_skipped(world):
    world.guard(BLACKOUT, "ETL")
    told = []
    for after in ("1h", "1h", "8h"):
        world.box.advance(after)
        world.start_past_header("ETL")
        told.append(world.sweep())
    assert told == [["bypassed"], ["bypassed"], []]
    reasons = [each["reason"] for each in world.run("history", "ETL", "--json").json]
    assert ["'hours' would have skipped it" in (each or "") for each in reasons] == [True, True, False]


def test_a_run_is_not_held_against_a_pause_a_policy_or_a_delay_that_came_after_its_start(world):
    delay = policy("delay", failures=1, for_="3h")
    world.guard(delay, "ETL")
    world.box.advance("1m")
    world.start_past_header("ETL", "failed")
    world.run("pause", "ETL", "--for", "1h", "--reason", "x")
    world.site.write(delay + BLACKOUT)
    assert world.sweep() == []
    world.start_past_header("ETL")
    assert world.sweep() == ["bypassed"]


def test_a_long_run_past_the_header_is_told_while_it_runs_and_not_again_at_its_end(world):
    world.guard(BLACKOUT, "ETL")
    world.box.advance("1m")
    job_id, began = world.box.job("ETL").job_id, world.box.now
    world.box.agent.tables.started(job_id, began)
    assert (world.sweep("9m"), world.sweep("1m"), world.sweep("1h")) == ([], ["bypassed"], [])
    assert "has been running since" in world.run("explain", "ETL").out.splitlines()[0]
    assert "running since" in world.run("status").out
    world.box.agent.tables.log(job_id, (0, "(Job outcome)"), True, (began, world.box.now), "")
    assert world.sweep() == [] and "bypassed jobguard's check" in world.run("history", "ETL").out


def test_while_every_run_goes_round_the_header_only_the_first_is_told(world):
    world.guard(BLACKOUT, "ETL")
    world.site.call("sp_update_job", job_name="ETL", start_step_id=3)
    told = []
    for _ in range(4):
        world.box.advance("1m")
        world.start("ETL")
        told += world.sweep()
    assert sorted(told) == ["bypassed", "rewired"]
