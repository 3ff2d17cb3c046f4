"""Lost starts, `catch_up` and `starved`. The sandbox begins at 09:00 on a Monday."""

from datetime import timedelta

import pytest

from jobguard.testing import Sandbox
from tests.support.site import MONDAY, on_demand, policy

CATCH_UP = policy("catch_up", within="4h")
BLACKOUT = policy("window", deny="09:00-10:00")


def starts(box, *times, **options):
    """The jobs that each of several sweeps starts."""
    started = []
    for time in times:
        box.sweep(f"2027-03-01 {time}", **options)
        started.append(box.started)
    return started


def nightly(box, *names):
    for name in names or ["Load"]:
        box.add_job(name, every="1d")
    return box


def test_starts_lost_to_a_window_are_made_up_once_as_it_opens(site):
    box = nightly(site.sandbox(CATCH_UP + BLACKOUT))
    assert box.start("Load").skipped and box.start("Load", at="2027-03-01 09:30").skipped
    assert starts(box, "09:59", "10:00", "10:05") == [[], ["Load"], []]
    reason = site.sql("SELECT reason FROM jobguard.runs ORDER BY id")[-1]["reason"]
    assert reason == (
        "started by the sweep for policy 'catch_up': "
        "to make up for the start at 2027-03-01 09:30, when the job did not run"
    )


@pytest.mark.parametrize("work", ["succeeded", "failed"])
def test_any_later_work_settles_a_lost_start(work):
    box = nightly(Sandbox(CATCH_UP + BLACKOUT, now=MONDAY))
    box.start("Load")
    box.start("Load", work, at="2027-03-01 10:00")
    assert starts(box, "10:05") == [[]]


def test_a_make_up_that_fails_is_not_made_again():
    box = nightly(Sandbox(CATCH_UP + BLACKOUT, now=MONDAY))
    box.start("Load")
    assert starts(box, "10:00", "10:05", work="failed") == [["Load"], []]


def test_a_start_that_a_pause_held_with_python_gone_is_lost_too(site):
    box = nightly(site.sandbox(CATCH_UP))
    site.store.control("pause", "Load", "patching", box.now + timedelta(hours=1))
    box.subsystems.broken = True
    assert box.start("Load").skipped
    box.subsystems.broken = False
    assert starts(box, "09:30", "10:01") == [[], ["Load"]]


def test_a_guard_that_stays_broken_gets_one_start(site):
    box = nightly(site.sandbox(CATCH_UP + BLACKOUT))
    box.start("Load")
    box.subsystems.broken = True
    assert starts(box, "10:00", "10:05", "10:10") == [["Load"], [], []]
    assert box.sweep("2027-03-01 13:01") == ["missed"] and box.notices() == ["guard_error", "missed"]


def test_it_gives_up_once_until_work_next_runs():
    box = nightly(Sandbox(policy("catch_up", within="30m") + BLACKOUT, now=MONDAY))
    box.start("Load")
    assert [box.sweep(f"2027-03-01 {time}") for time in ("09:30", "09:31", "10:00")] == [[], ["missed"], []]
    box.start("Load", at="2027-03-02 09:00")
    assert box.sweep("2027-03-02 09:40") == [] and box.started == []
    box.start("Load", at="2027-03-02 12:00")
    box.start("Load", at="2027-03-03 09:00")
    assert box.sweep("2027-03-03 09:40") == ["missed"]


def test_a_disabled_job_is_not_started(site):
    box = nightly(site.sandbox(CATCH_UP + BLACKOUT))
    box.start("Load")
    site.call("sp_update_job", job_name="Load", enabled=0)
    assert starts(box, "10:00") == [[]] and box.sweep("2027-03-01 13:01") == ["missed"]
    assert "it is disabled" in site.sql("SELECT body FROM jobguard.notices")[0]["body"]


def test_no_start_is_made_just_before_a_scheduled_one():
    box = Sandbox(CATCH_UP + policy("window", deny="09:00-09:59:45"), now=MONDAY)
    box.add_job("Load", every="1h")
    box.start("Load")
    assert starts(box, "09:59:50") == [[]]


def test_a_sweep_makes_five_starts_the_longest_waiting_first(site):
    names = [f"Load {letter}" for letter in "GFEDCBA"]
    box = nightly(site.sandbox(CATCH_UP + BLACKOUT), *names)
    for name in names:
        box.start(name)
    assert starts(box, "10:00", "10:05") == [sorted(names[:5]), sorted(names[5:])]


def test_nothing_is_lost_on_a_secondary():
    box = Sandbox(CATCH_UP + BLACKOUT + policy("primary_replica", database="Sales"), now=MONDAY)
    box.set_primary("Sales", False)
    assert nightly(box).start("Load").skipped
    box.set_primary("Sales", True)
    assert starts(box, "10:05") == [[]]


def test_nothing_is_lost_with_an_empty_queue():
    box = nightly(Sandbox(CATCH_UP + BLACKOUT + on_demand(), now=MONDAY), "Import")
    assert box.start("Import").skipped
    assert starts(box, "10:05") == [[]] and box.sweep("2027-03-01 15:00") == []


def test_an_observing_policy_starts_nothing(site, run):
    box = nightly(site.sandbox(policy("catch_up", within="4h", mode="observe") + BLACKOUT))
    box.start("Load")
    assert starts(box, "10:00") == [[]]
    assert "'catch_up' would start the job" in run("status", "--json").json[0]["observed"]


OUTAGE = """
start = 2027-03-01T00:03:00
end = 2027-03-01T12:00:00
sweep_every = "10m"
[schedule.s]
at = "{due}"
[job.Load]
schedules = ["s"]
[[event]]
at = 2027-03-01T01:30:00
do = "stop_agent"
[[event]]
at = 2027-03-01T03:00:00
do = "start_agent"
"""


@pytest.mark.parametrize(("due", "runs"), [("01:00", ["01:00"]), ("02:00", ["03:03"]), ("04:00", ["04:00"])])
def test_only_a_start_that_fell_due_while_agent_was_stopped_is_made_up(site, due, runs):
    report = site.play(OUTAGE.format(due=due) + CATCH_UP)
    assert [run["start"][11:16] for run in report["runs"]] == runs and report["notices"] == []


def test_starved_is_sent_once_until_work_next_runs(site):
    box = nightly(site.sandbox(policy("window", allow="02:00-04:00")))
    assert [box.start("Load", at=f"2027-03-0{day} 00:00").notices for day in (2, 3)] == [["starved"], []]
    assert not box.start("Load", at="2027-03-03 03:00").skipped
    assert box.start("Load", at="2027-03-04 00:00").notices == ["starved"]


@pytest.mark.parametrize("window", [{"allow": "last Sunday"}, {"allow": "02:00-04:00", "mode": "observe"}])
def test_a_job_that_will_work_within_45_days_is_not_starved(window):
    box = nightly(Sandbox(policy("window", **window), now=MONDAY))
    assert box.start("Load", at="2027-03-02 00:00").notices == []


def test_a_job_that_lives_on_make_ups_is_called_starved_only_once():
    box = nightly(Sandbox(CATCH_UP + policy("window", allow="02:00-04:00"), now=MONDAY))
    for day in (2, 3, 4):
        box.start("Load", at=f"2027-03-0{day} 00:00")
        box.sweep(f"2027-03-0{day} 02:00")
        assert box.started == ["Load"]
    assert box.notices() == ["starved"]
