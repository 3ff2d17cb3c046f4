"""Jobs that a policy selects and nobody has attached, and the server's policy folder."""

import pytest

from jobguard.model.header import CHECK
from tests.support.site import policy
from tests.support.world import BLACKOUT


def install(world, *options, policies=BLACKOUT):
    world.site.write(policies)
    done = world.run("install", "--policies", world.site.policies, "--no-sweep-job", *options)
    assert done.code == 0, done.err
    return done.out


def test_a_new_job_is_announced_once_and_shown_until_the_cure(world):
    install(world)
    world.box.add_job("ETL", attach=False)
    assert [world.sweep(after) for after in ("1m", "1m", "2d")] == [[], ["unguarded"], []]
    assert world.swept["faults"] == [] and len(world.problems()) == 1
    assert "not guarded: it is not attached" in world.run("status").out
    assert "would not be guarded" in world.run("explain", "ETL").out.splitlines()[0]
    world.follow(world.text("unguarded"))
    assert world.start("ETL").skipped and world.problems() == [] and "not guarded" not in world.run("status").out


def test_a_job_that_is_deployed_every_night_is_announced_once(world):
    install(world)
    world.box.add_job("ETL", attach=False)
    assert world.sweep() == ["unguarded"]
    for _ in range(3):
        world.deploy(world.script("ETL"), "ETL")
        assert world.sweep("1d") == []


def test_a_job_is_announced_afresh_if_a_policy_selects_it_again(world):
    install(world)
    world.box.add_job("ETL", attach=False)
    told = []
    for text in (BLACKOUT, "[broken", BLACKOUT, "# None.", BLACKOUT):
        world.site.write(text)
        told.append(world.sweep())
    assert told == [["unguarded"], [], [], [], ["unguarded"]]


def test_install_lists_the_jobs_that_are_unguarded_already_and_no_mail_follows(world):
    world.box.add_job("ETL old", attach=False)
    assert install(world).endswith("\n  ETL old\n") and world.sweep() == [] and len(world.problems()) == 1


def test_auto_attach_guards_new_jobs_and_says_so(world):
    install(world, "--auto-attach")
    for name in ("ETL 1", "ETL 2", "Backup"):
        world.box.add_job(name, attach=False)
    assert (world.sweep("1m"), world.sweep("1m")) == ([], ["attached", "attached"])
    assert world.start("ETL 1").skipped and world.box.job("Backup").step(CHECK) is None
    install(world, "--no-auto-attach")
    world.box.add_job("ETL 3", attach=False)
    assert world.sweep() == ["unguarded"]


def test_a_job_that_auto_attach_must_refuse_is_announced_with_the_reason(world):
    install(world, "--auto-attach")
    world.box.add_job("ETL", attach=False, delete_level=1)
    assert (world.sweep(), world.sweep()) == (["unguarded"], []) and "delete itself" in world.text("unguarded")
    world.site.call("sp_update_job", job_name="ETL", delete_level=0)
    assert world.sweep() == ["attached"]


@pytest.mark.parametrize("auto", ["--auto-attach", "--no-auto-attach"])
@pytest.mark.parametrize(
    "why", ["detached", "detached and recreated", "left alone", "undeleted", "replication", "observed"]
)
def test_some_jobs_are_neither_attached_nor_announced(world, why, auto):
    rules = {
        "observed": BLACKOUT + 'mode = "observe"',
        "undeleted": BLACKOUT + policy("auto_delete", jobs="ETL", after="1h"),
    }
    install(world, auto, policies=rules.get(why, BLACKOUT))
    world.box.add_job("ETL", attach=False, category="REPL-Distribution" if why == "replication" else None)
    if why not in ("left alone", "replication", "observed"):
        world.run("attach", "ETL")
    if why == "undeleted":
        world.sweep("2h")
        world.run("undelete", "ETL")
    if "detached" in why or why == "left alone":
        assert world.run("detach", "ETL").code == 0
    if "recreated" in why:
        world.deploy(world.script("ETL"), "ETL")
    assert (world.sweep(), world.sweep("100d"), world.sweep("100d")) == ([], [], [])
    assert world.box.job("ETL").step(CHECK) is None


def test_the_server_remembers_the_first_folder_and_a_job_keeps_a_folder_of_its_own(world, tmp_path):
    own, moved = tmp_path / "own.toml", tmp_path / "moved.toml"
    own.write_text(policy("window", "own", "ETL*", deny="09:00-17:00"))
    moved.write_text(policy("window", "moved", "ETL*", deny="09:00-17:00"))
    world.guard(BLACKOUT, "ETL 1")
    for name, options in (("ETL 2", ["--policies", own]), ("ETL 3", [])):
        world.box.add_job(name, attach=False)
        world.run("attach", name, *options)
    world.run("attach", "--yes")
    assert [world.start(f"ETL {number}").policy for number in "123"] == ["hours", "own", "hours"]
    assert "1 policy" in world.run("validate", *world.site.target).out
    world.run("install", "--policies", moved, "--no-sweep-job")
    assert [world.start(f"ETL {number}").policy for number in "123"] == ["moved", "own", "moved"]
    assert world.problems() == []


@pytest.mark.parametrize("text", [None, "", "[policy.oops"])
def test_install_refuses_a_folder_that_is_missing_or_broken(world, text):
    if text is not None:
        world.site.write(text)
    done = world.run("install", "--policies", world.site.policies / "main.toml")
    assert done.code == 1 and "main.toml" in done.err and world.store.snapshots()[0].policy_path is None


@pytest.mark.parametrize("command", [["detach", "*"], ["detach", "ETL*"], ["uninstall"]])
def test_the_header_is_cleared_from_copies_and_from_jobs_that_a_crash_left_running(world, command, monkeypatch):
    (plain,) = world.guard(BLACKOUT, "ETL")
    world.deploy(world.script("ETL"), "ETL copy")
    world.box.agent.tables.started(world.box.job("ETL").job_id, world.box.now)
    monkeypatch.setattr(world.site.backend, "uninstall", world.site.backend.run)
    assert "is running" in world.run(*command).err
    world.agent_crashes()
    assert "Agent is not running" in world.run("doctor").out and world.run(*command).code == 0
    assert world.script("ETL").steps == world.script("ETL copy").steps == plain.steps


@pytest.mark.parametrize("why", ["running", "overwritten"])
def test_an_uninstall_that_one_job_refuses_detaches_no_other(world, why):
    world.guard(BLACKOUT, "ETL 1", "ETL 2")
    if why == "running":
        world.box.agent.tables.started(world.box.job("ETL 2").job_id, world.box.now)
    else:
        world.site.call("sp_update_jobstep", job_name="ETL 2", step_id=1, command="EXEC dbo.Load;")
    done = world.run("uninstall")
    assert done.code == 1 and "ETL 2" in done.err and "already" not in done.err and world.start("ETL 1").skipped
