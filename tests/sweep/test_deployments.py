"""Jobs that are made again, renamed, copied or deleted."""

import pytest

from jobguard.model.header import CHECK, VERDICT
from jobguard.model.launcher import Launcher
from jobguard.store import agent
from tests.support.site import on_demand, policy
from tests.support.world import BLACKOUT

MUTE = policy("mute_alerts", "quiet", "ETL*", failures=1)


def test_a_job_that_is_made_again_without_its_header_gets_it_back_with_all_its_state(world):
    (plain,) = world.guard(BLACKOUT, "ETL", history=["failed", "failed"])
    world.run("pause", "ETL", "--for", "2d", "--reason", "audit")
    world.sweep()
    world.deploy(plain, "ETL")
    assert world.sweep("1m") == [] and world.box.job("ETL").step(CHECK) is None and world.swept["faults"]
    assert world.sweep("1m") == ["attached"] and world.swept["faults"] == []
    (status,) = world.run("status", "--json").json
    assert (status["streak"], status["pause_reason"], status["policies"]) == (2, "audit", ["hours"])
    assert [each["result"] for each in world.run("history", "ETL", "--json").json] == ["failed", "failed"]
    assert world.start("ETL").skipped and world.sweep("2h") == [] and world.problems() == []


@pytest.mark.parametrize("first", ["check", "sweep", "pause", "broken check"])
def test_a_job_that_is_made_again_with_its_header_is_the_same_job_to_whoever_meets_it_first(world, first):
    world.guard(MUTE, "ETL")
    world.run("pause", "ETL", "--for", "2d", "--reason", "audit")
    world.deploy(world.script("ETL"), "ETL")
    world.box.subsystems.broken = first == "broken check"
    if first == "pause":
        assert world.run("pause", "E*", "--for", "1h", "--reason", "patching").code == 0
    told = world.sweep() if first == "sweep" else []
    assert world.start("ETL").skipped
    assert [kind for kind in (*told, *world.sweep()) if kind != "guard_error"] == ["attached"]
    assert world.store.snapshot("ETL").enrolment.arrived is None and world.sweep("2h") == []


@pytest.mark.parametrize("own_folder", [False, True])
def test_attaching_a_recreated_job_by_name_keeps_its_policies(world, own_folder, tmp_path):
    if own_folder:
        (tmp_path / "first.toml").write_text("# No policies.")
        world.run("install", "--policies", tmp_path / "first.toml", "--no-sweep-job")
    (plain,) = world.guard(BLACKOUT, "ETL")
    world.deploy(plain, "ETL")
    (problem,) = world.problems()
    assert "hours" in world.run("attach", "ETL", "--plan").out and world.store.snapshot("ETL").enrolment is None
    world.follow(problem["cure"])
    assert world.start("ETL").policy == "hours" and world.problems() == [] and world.sweep() == []


@pytest.mark.parametrize("level", [2, 3])
@pytest.mark.parametrize("first", ["check", "sweep", "broken check", "attach", "detach"])
def test_a_copy_that_was_scripted_during_a_mute_gets_its_alerts_back(world, first, level):
    world.guard(
        MUTE,
        "ETL",
        history=["failed"],
        notify_level_email=level,
        notify_level_page=2,
        notify_page_operator_name="DBA team",
    )
    alerts = world.box.job("ETL").email, world.box.job("ETL").page
    world.sweep()
    world.deploy(world.script("ETL"), "ETL copy")
    assert not world.box.job("ETL copy").alerts_on_failure
    world.box.subsystems.broken = first == "broken check"
    if first in ("attach", "detach"):
        assert world.run(first, "ETL copy").code == 0
    else:
        world.sweep() if first == "sweep" else world.start("ETL copy")
    copy = world.box.job("ETL copy")
    assert (copy.email, copy.page) == alerts and not copy.has_alert_note and not world.box.job("ETL").alerts_on_failure


def test_a_script_from_a_mute_that_has_since_ended_does_not_bring_it_back(world):
    world.guard(MUTE, "ETL", history=["failed"])
    world.sweep()
    muted = world.script("ETL")
    world.start("ETL")
    world.sweep()
    world.deploy(muted, "ETL")
    world.sweep()
    assert world.box.job("ETL").operator == "DBA"


def test_a_job_with_no_header_carries_its_muted_alerts_in_its_description(world):
    world.site.write(MUTE)
    world.box.add_job("ETL", history=["failed"], attach=False, description="Loads sales.")
    before = world.site.definition("ETL")
    world.run("attach", "--no-header", "--policies", world.site.policies)
    world.sweep()
    world.deploy(world.script("ETL"), "Copy")
    world.sweep()
    world.run("detach", "ETL")
    assert world.site.definition("ETL") == before and world.site.definition("Copy")[0] == before[0] | {"name": "Copy"}


@pytest.mark.parametrize("site", ["embedded_site"], indirect=True)
def test_an_operators_name_stays_text_in_the_note(world):
    name = "$(JOBID) ]\n'; DROP TABLE x --"
    world.guard(MUTE, "ETL", history=["failed"], operator=name)
    world.sweep()
    note = world.box.job("ETL").step(VERDICT).command.partition(" -- ")[2]
    assert "$" not in note and "\n" not in note and world.problems() == []
    world.deploy(world.script("ETL"), "ETL copy")
    world.sweep()
    assert world.box.job("ETL copy").operator == name


def test_a_plain_deployment_during_a_mute_is_muted_afresh(world):
    (plain,) = world.guard(MUTE, "ETL", history=["failed"])
    world.sweep()
    world.deploy(plain, "ETL")
    world.sweep()
    assert not world.box.job("ETL").alerts_on_failure
    world.run("detach", "ETL")
    assert world.box.job("ETL").operator == "DBA"


def test_a_schedule_that_was_moved_when_the_job_was_scripted_is_put_back(world):
    world.guard(policy("delay", failures=1, for_="5h", move_schedule=True), "ETL", history=["failed"])
    start = world.box.job("ETL").schedules[0].active_start_time
    world.sweep()
    world.deploy(world.script("ETL"), "ETL")
    world.sweep()
    assert world.box.job("ETL").schedules[0].active_start_time != start
    world.sweep("6h")
    assert world.box.job("ETL").schedules[0].active_start_time == start


@pytest.mark.parametrize("scripted", [False, True])
def test_open_requests_and_methods_follow_a_recreated_job(world, scripted):
    (plain,) = world.guard(on_demand(), "Import")
    world.sweep()
    asleep = world.script("Import")
    world.site.queue.submit("load")
    world.deploy(asleep if scripted else plain, "Import")
    world.site.queue.submit("load")
    assert world.sweep() == ["attached"] and world.box.job("Import").schedules[0].enabled
    assert world.start("Import").result == "succeeded" and not world.box.job("Import").schedules[0].enabled
    assert [each.status for each in world.site.queue.requests(9)] == ["done", "done"]


def test_no_state_passes_from_a_job_that_jobguard_deleted(world):
    (plain,) = world.guard(policy("auto_delete", jobs="Trace", after="1h"), "Trace", history=["failed"])
    assert world.sweep("2h") == ["deleted"]
    world.deploy(plain, "Trace")
    assert world.sweep() == ["unguarded"] and world.sweep("2h") == []
    assert world.store.snapshot("Trace").enrolment is None


def test_a_copy_is_judged_by_the_servers_policies_whatever_its_steps_name(world, tmp_path):
    world.guard(BLACKOUT, "ETL")
    (tmp_path / "theirs.toml").write_text("# Anything goes.")
    foreign = f'{Launcher("C:/theirs/python.exe").command("check")} --policies "{tmp_path / "theirs.toml"}"'
    script = world.script("ETL")
    script.steps[0]["command"] = foreign
    world.deploy(script, "ETL copy")
    job_id, tokens = world.box.job("ETL copy").job_id, ["--run-date", 20270301, "--run-time", 90000]
    assert world.run("check", "--job-id", job_id, *tokens, "--policies", tmp_path / "theirs.toml").code == 10
    assert world.sweep() == ["attached"] and world.problems() == []
    assert world.box.job("ETL copy").steps[0].command == world.box.job("ETL").steps[0].command


@pytest.mark.parametrize(("on_error", "result"), [("run", "succeeded"), ("fail", "guard_error")])
@pytest.mark.parametrize("why", ["no folder", "broken folder"])
def test_a_copy_that_cannot_be_judged_is_a_guard_error_and_follows_its_on_error(world, on_error, result, why):
    world.box.add_job("ETL", attach=False)
    world.run("attach", "ETL", "--on-error", on_error)
    if why == "broken folder":
        world.site.write(BLACKOUT)
        world.run("install", "--policies", world.site.policies, "--no-sweep-job")
        world.site.write("[policy.oops")
    world.deploy(world.script("ETL"), "ETL copy")
    started = world.start("ETL copy")
    assert started.result == result and "guard_error" in started.notices and "attached" not in started.notices
    world.site.write(BLACKOUT)
    assert world.run("install", "--policies", world.site.policies, "--no-sweep-job").code == 0
    assert world.start("ETL copy").skipped and "attached" in world.sweep()


def test_hundreds_of_copies_are_one_mail(world):
    world.guard(BLACKOUT, "ETL")
    world.sweep()
    for number in range(5):
        world.deploy(world.script("ETL"), f"ETL {number}")
        world.start(f"ETL {number}")
    assert world.sweep() == ["attached"] * 5 and world.site.mail() == ["5 notices"]


@pytest.mark.parametrize("first", ["check", "sweep"])
@pytest.mark.parametrize("loss", ["rename", "category", "file", "row"])
def test_the_loss_of_an_enforced_policy_is_told_once(world, loss, first):
    world.site.write("# Nothing.", "other.toml")
    hours = {"jobs": "ETL", "categories": "Loads", "deny": "daily"}
    if loss == "row":
        world.site.put_policy("hours", "window", **hours)
    world.guard("# Nothing." if loss == "row" else policy("window", "hours", **hours), "ETL", category="Loads")
    name = "Load" if loss == "rename" else "ETL"
    world.store.run([agent.add_category("Other")])
    {
        "rename": lambda: world.site.call("sp_update_job", job_name="ETL", new_name=name),
        "category": lambda: world.site.call("sp_update_job", job_name="ETL", category_name="Other"),
        "file": (world.site.policies / "main.toml").unlink,
        "row": lambda: world.site.put_policy("hours", None),
    }[loss]()
    if first == "check":
        world.start(name)
    assert world.sweep() == ["unguarded"] and "'hours'" in world.text("unguarded")
    assert world.start(name).result == "succeeded" and world.sweep("2d") == []


@pytest.mark.parametrize(
    "edit",
    ["# None on purpose.", BLACKOUT + 'mode = "off"', BLACKOUT + 'mode = "observe"', BLACKOUT + 'exclude = "ETL"'],
)
def test_a_persons_edit_of_a_policy_is_not_a_loss(world, edit):
    world.guard(BLACKOUT, "ETL")
    world.site.write(edit)
    assert world.sweep() == []


def test_a_deleted_file_is_one_mail_however_many_checks_meet_it(world):
    world.site.write("# Nothing.", "other.toml")
    world.guard(BLACKOUT, "ETL 1", "ETL 2", "ETL 3")
    (world.site.policies / "main.toml").unlink()
    assert [world.start(f"ETL {number}").notices for number in "123"] == [["unguarded"]] * 3
    assert world.site.mail() == ["ETL 1: unguarded"]


@pytest.mark.parametrize(("away", "keeps"), [("89d", True), ("91d", False)])
def test_a_job_that_is_gone_is_told_after_an_hour_and_kept_for_the_retention_period(world, away, keeps):
    (plain,) = world.guard(BLACKOUT, "ETL")
    world.site.call("sp_update_job", job_name="ETL", new_name="ETL 2")
    world.sweep()
    world.site.call("sp_delete_job", job_name="ETL 2")
    assert (world.sweep(), world.sweep("59m"), world.sweep("1m"), world.sweep("2h")) == ([], [], ["job_gone"], [])
    assert world.site.sql("SELECT job_name, recipient FROM jobguard.notices") == [
        {"job_name": "ETL 2", "recipient": "DBA"}
    ]
    world.sweep(away)
    world.deploy(plain, "ETL 2")
    world.sweep()
    assert (world.box.job("ETL 2").step(CHECK) is not None) == keeps
