"""Pauses, `resume` and `run-once`."""

import pytest

from jobguard.model.errors import JobguardError
from tests.support.site import at, on_demand, policy
from tests.support.world import BLACKOUT

NOTHING = "# No policies."


def pause(world, job, length, *options):
    return world.run("pause", job, "--for", length, "--reason", f"for {length}", *options)


def paused(world, name="ETL"):
    (status,) = world.run("status", name, "--json").json
    return status["pause_reason"]


@pytest.mark.parametrize("lengths", [("8h", "1h"), ("1h", "8h")])
def test_pauses_add_up(world, lengths):
    world.guard(NOTHING, "ETL")
    printed = [pause(world, "ETL", length).out for length in lengths]
    assert "paused until 2027-03-01 17:00" in printed[1] and paused(world) == "for 8h"
    assert world.start("ETL", at="2027-03-01 16:59").skipped and not world.start("ETL", at="2027-03-01 17:00").skipped


@pytest.mark.parametrize("wide", [["E*"], ["--category", "Loads"]])
@pytest.mark.parametrize(("own", "all_"), [("8h", "1h"), ("1h", "8h")])
def test_a_wide_resume_leaves_a_pause_that_named_the_job_and_says_so(world, wide, own, all_):
    world.guard(NOTHING, "ETL", "ETL 2", category="Loads")
    pause(world, "ETL", own)
    world.run("pause", *wide, "--for", all_, "--reason", "patching")
    resumed = world.run("resume", *wide)
    assert (resumed.code, paused(world), paused(world, "ETL 2")) == (0, f"for {own}", None)
    assert "ETL: still paused" in resumed.out and world.start("ETL").skipped
    world.follow(resumed.err)
    assert paused(world) is None


def test_the_procedures_know_a_name_from_a_pattern_too(world):
    world.guard(NOTHING, "ETL", "ETL 2")
    world.store.control("pause", "etl", "audit", at("2027-03-01 12:00"))
    world.store.control("pause", "*", "patching", at("2027-03-02"))
    world.store.control("resume", "*")
    assert (paused(world), paused(world, "ETL 2")) == ("audit", None)


def test_pause_holds_what_it_can_and_names_the_rest(world):
    world.guard(NOTHING, "Held", "Moved", "No header")
    world.box.add_job("Loose", attach=False)
    world.run("attach", "No header", "--no-header")
    world.site.call("sp_update_job", job_name="Moved", start_step_id=3)
    done = pause(world, "*", "1h")
    assert done.code == 1 and done.out.startswith("Held: paused") and len(done.out.splitlines()) == 1
    assert [
        name in line for name, line in zip(("Loose", "Moved", "No header"), done.err.splitlines(), strict=True)
    ] == [True] * 3
    with pytest.raises(JobguardError, match=r"Loose: .*Moved: .*No header: "):
        world.store.control("pause", "*", "patching", at("2027-03-02"))
    assert paused(world, "Held") == "patching"
    for line in done.err.splitlines()[:2]:
        world.follow(line)
    assert world.start("Moved").skipped and pause(world, "*", "1h", "--exclude", "No header").code == 0


@pytest.mark.parametrize(
    ("length", "lost", "words"),
    [
        ("2h", [], "paused until 2027-03-01 11:00.\n"),
        ("9h 30m", [17, 18], "at 2027-03-01 17:00, 2027-03-01 18:00 will be lost; the next is at 2027-03-01 19:00."),
        ("14h", [17, 18, 19, 20], "19:00 and later will be lost; the next is at 2027-03-01 23:00."),
    ],
)
def test_pause_says_which_scheduled_work_will_be_lost(world, length, lost, words):
    world.guard(BLACKOUT, "ETL")
    assert words in pause(world, "ETL", length).out
    assert pause(world, "ETL", length, "--json").json[0]["lost_work"] == [
        f"2027-03-01T{hour}:00:00+00:00" for hour in lost
    ]


def test_a_paused_on_demand_job_loses_no_work(world):
    world.guard(on_demand(), "Import")
    assert "lost" not in pause(world, "Import", "1d").out


@pytest.mark.parametrize(("wait", "runs"), [("23h 59m", True), ("24h", False)])
def test_run_once_lapses_after_a_day(world, wait, runs):
    world.guard(policy("window", deny="daily"), "ETL")
    world.run("run-once", "ETL")
    assert world.run("explain", "ETL", "--at", "2027-03-02 09:00", "--json").json["verdict"] == "skip"
    world.box.advance(wait)
    assert world.run("status", "--json").json[0]["run_once"] == runs and world.start("ETL").skipped != runs


@pytest.mark.parametrize("broken", [False, True], ids=["", "with Python gone"])
@pytest.mark.parametrize(("later", "wait", "runs"), [(None, "1m", True), ("1h", "1m", False), ("1h", "2h", True)])
def test_run_once_passes_a_pause_made_before_it_but_not_one_made_after(world, broken, later, wait, runs):
    world.guard(NOTHING, "ETL")
    pause(world, "ETL", "8h")
    world.run("run-once", "ETL")
    if later:
        pause(world, "ETL", later)
    world.box.advance(wait)
    world.box.subsystems.broken = broken
    assert world.start("ETL").skipped != runs and world.start("ETL").skipped


def test_run_once_does_not_pass_primary_replica(world, monkeypatch):
    monkeypatch.setattr("jobguard.store.store.Store.is_primary", lambda self, database: False)
    world.guard(policy("primary_replica", database="Sales"), "ETL")
    world.run("run-once", "ETL")
    assert world.start("ETL").skipped


def test_hundreds_of_jobs_show_progress(world, monkeypatch):
    monkeypatch.setattr("jobguard.cli.output._JOBS_PER_LINE", 2)
    world.guard(NOTHING, "A", "B", "C")
    assert (
        pause(world, "*", "1h").err == "Pausing: 2 of 3\n" and world.run("attach", "--yes").err == "Attaching: 2 of 3\n"
    )


def test_detach_says_that_it_ends_a_pause(world):
    world.guard(NOTHING, "ETL")
    pause(world, "ETL", "1h")
    assert "That pause has ended" in world.run("detach", "ETL").err
