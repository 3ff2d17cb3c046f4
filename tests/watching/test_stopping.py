"""`time_limit`, and a window's `on_close`. The sandbox begins at 09:00 on a Monday."""

from datetime import timedelta

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.plugins.time_limit import TimeLimit
from jobguard.reports import history
from jobguard.reports.status import status_of
from jobguard.setup.attach import Options
from jobguard.store.rows import RunFilter
from jobguard.testing import Sandbox
from tests.plugins.facts import refusal
from tests.support.site import MONDAY, on_demand, policy


def sweeps(box, *minutes):
    """What each of several sweeps tells, so many minutes from now."""
    began = box.now
    return [box.sweep(began + timedelta(minutes=each)) for each in minutes]


def streak(box, name="Load"):
    return status_of(box.store.snapshot(name)).streak


@pytest.mark.parametrize("header", [True, False])
def test_a_long_run_is_told_once_and_then_stopped_as_a_failure(site, header):
    box = site.sandbox(policy("time_limit", warn_after="30m", stop_after="1h"))
    box.add_job("Load", attach=False)
    attach_jobs(box.guard, ["Load"], Options(header=header))
    for failures in (1, 2):
        box.hold("Load")
        assert sweeps(box, 30, 31, 60, 61, 62) == [[], ["long_running"], [], ["stopped"], []]
        assert (box.finish("Load"), streak(box)) == ("stopped", failures)
    runs = history.runs(site.store, [site.store.snapshot("Load")], 10, RunFilter())
    assert [(run.result, run.policy) for run in runs] == [("stopped", "time_limit")] * 2


def test_a_multiple_goes_by_the_median_of_the_last_ten_successes():
    box = Sandbox(policy("time_limit", warn_after="3x"), now=MONDAY)
    box.add_job("Load")
    for takes in ["5h"] * 10 + ["10m"] * 5 + ["20m"] * 5:
        box.start("Load", takes=takes)
    box.start("Load", "failed", takes="9h")
    box.hold("Load")
    assert sweeps(box, 45, 46) == [[], ["long_running"]]


@pytest.mark.parametrize(("successes", "told"), [(2, [[], []]), (3, [[], ["long_running"]])])
def test_a_multiple_needs_three_successes_and_is_never_under_a_minute(successes, told):
    box = Sandbox(policy("time_limit", warn_after="2x"), now=MONDAY)
    box.add_job("Load", history=["succeeded"] * successes)
    box.hold("Load")
    assert sweeps(box, 1, 2) == told


def test_a_stop_by_a_person_is_no_failure_and_is_not_told(site):
    box = site.sandbox(policy("time_limit", stop_after="1h"))
    box.add_job("Load")
    box.hold("Load")
    site.call("sp_stop_job", job_name="Load")
    assert sweeps(box, 5, 6) == [[], []] and streak(box) == 0
    assert site.sql("SELECT result FROM jobguard.runs") == [{"result": "cancelled"}]


def test_stops_lead_to_auto_disable():
    box = Sandbox(policy("time_limit", stop_after="1h") + policy("auto_disable", failures=1), now=MONDAY)
    box.add_job("Load")
    box.hold("Load")
    assert sweeps(box, 61, 62) == [["stopped"], ["disabled"]]


def test_a_stopped_run_gives_back_the_requests_that_it_held(site):
    box = site.sandbox(policy("time_limit", stop_after="1h") + on_demand(load={"run": "steps", "attempts": 2}))
    box.add_job("Import")
    site.queue.submit("load")
    box.hold("Import")
    assert sweeps(box, 61, 62) == [["stopped"], []]
    assert site.sql("SELECT status FROM jobguard.requests") == [{"status": "pending"}]


def test_an_observing_limit_stops_nothing_and_shows_in_history(site):
    box = site.sandbox(policy("time_limit", stop_after="1h", mode="observe"))
    box.add_job("Load")
    box.hold("Load")
    assert sweeps(box, 61) == [[]] and box.finish("Load") == "succeeded" and box.sweep() == []
    (run,) = history.runs(site.store, [site.store.snapshot("Load")], 10, RunFilter())
    assert "'time_limit' would stop the run" in run.observed


@pytest.mark.parametrize(
    ("on_close", "told", "result"),
    [("finish", [], "succeeded"), ("notify", ["long_running"], "succeeded"), ("stop", ["stopped"], "stopped")],
)
def test_what_happens_as_a_window_shuts(site, on_close, told, result):
    box = site.sandbox(policy("window", deny="10:00-12:00", on_close=on_close))
    box.add_job("Load", history=["failed"])
    box.hold("Load")
    assert sweeps(box, 59, 60, 61) == [[], told, []]
    assert box.finish("Load") == result and streak(box) == (result == "stopped")


def test_a_run_that_run_once_let_in_is_left_to_finish(site):
    box = site.sandbox(policy("window", allow="10:00-11:00", on_close="stop"))
    box.add_job("Load")
    site.store.control("run_once", "Load")
    box.hold("Load")
    assert sweeps(box, 5, 90, 130) == [[], [], []] and box.finish("Load") == "succeeded"


def test_reminders_go_on_while_a_job_runs():
    box = Sandbox(policy("mute_alerts", failures=1, remind="2h"), now=MONDAY)
    box.add_job("Load", history=["failed"])
    assert box.hold("Load").notices == ["muted"]
    assert sweeps(box, 60, 121, 122) == [[], ["reminder"], []]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "needs warn_after, stop_after or both"),
        ({"warn_after": "2h", "stop_after": "1h"}, "comes after stop_after"),
        ({"warn_after": "3x", "stop_after": "2x"}, "comes after stop_after"),
        ({"warn_after": "1x"}, "more than 1x"),
        ({"stop_after": "0s"}, "longer than zero"),
        ({"stop_after": 90}, "is not a multiple such as 3x"),
    ],
)
def test_limits_that_are_refused(settings, words):
    assert words in refusal(TimeLimit, jobs="*", **settings)
