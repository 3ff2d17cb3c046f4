"""`overdue`. The sandbox begins at 09:00 on a Monday."""

from datetime import timedelta

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.plugins.overdue import Overdue
from jobguard.setup.attach import Options
from jobguard.testing import Sandbox
from tests.plugins.facts import refusal
from tests.support.site import MONDAY, on_demand, policy

LATE = policy("overdue", late_by="30m")


def monday(time):
    return f"2027-03-01 {time}"


def test_it_counts_from_the_end_of_the_last_success_reminds_and_says_when_it_is_over(site):
    box = site.sandbox(policy("overdue", no_success_for="2h", remind="3h"))
    box.add_job("Backup")
    box.start("Backup", takes="30m")
    box.start("Backup", "failed", at=monday("10:00"))
    told = [box.sweep(monday(time)) for time in ("11:30", "11:31", "14:30", "14:31")]
    assert told == [[], ["overdue"], [], ["overdue"]]
    box.start("Backup")
    assert [box.sweep(), box.sweep()] == [["on_time"], []]


def test_with_no_success_known_it_counts_from_when_the_policy_came():
    box = Sandbox("", now=MONDAY)
    box.add_job("Backup", history=["failed"])
    box.advance("5d")
    box.set_policies(policy("overdue", no_success_for="2h"))
    assert box.sweep() == []
    assert [box.sweep(box.now + timedelta(minutes=wait)) for wait in (120, 1)] == [[], ["overdue"]]


def test_late_by_counts_from_the_first_start_that_the_windows_allow():
    box = Sandbox(LATE + policy("window", deny="09:30-14:00"), now=MONDAY)
    box.add_job("Load")
    box.start("Load")
    assert [box.sweep(monday(time)) for time in ("14:30", "14:31")] == [[], ["overdue"]]


def test_a_window_that_only_observes_excuses_nothing():
    box = Sandbox(LATE + policy("window", deny="09:30-14:00", mode="observe"), now=MONDAY)
    box.add_job("Load")
    box.start("Load")
    assert box.sweep(monday("10:31")) == ["overdue"]


def test_a_pause_gives_time_and_does_not_end_an_alarm(site):
    box = site.sandbox(LATE)
    box.add_job("Load")
    box.start("Load")
    site.store.control("pause", "Load", "patching", box.now + timedelta(hours=3))
    assert [box.sweep(monday(time)) for time in ("11:00", "12:30", "12:31")] == [[], [], ["overdue"]]
    site.store.control("pause", "Load", "again", box.now + timedelta(hours=3))
    assert box.sweep(monday("13:00")) == []


def test_a_pause_that_is_ended_early_gives_time_only_from_then(site):
    box = site.sandbox(LATE)
    box.add_job("Load")
    box.start("Load")
    site.store.control("pause", "Load", "patching", box.now + timedelta(days=3))
    box.sweep(monday("12:00"))
    site.store.control("resume", "Load")
    assert [box.sweep(monday(time)) for time in ("12:30", "12:31")] == [[], ["overdue"]]


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lambda box: box.store.backend.call("dbo.sp_update_job", job_name="Load", enabled=0), "It is disabled."),
        (lambda box: box.hold("Load", at=monday("10:00")), "It has been running since 2027-03-01 10:00."),
        (lambda box: box.start("Load", "failed", at=monday("10:00")), "Its last run failed, not counting skips."),
    ],
)
def test_the_notice_gives_the_likely_cause(site, trouble, cause):
    box = site.sandbox(LATE)
    box.add_job("Load")
    box.start("Load")
    trouble(box)
    assert box.sweep(monday("10:31")) == ["overdue"]
    assert cause in site.sql("SELECT body FROM jobguard.notices")[0]["body"]


def test_an_on_demand_job_is_late_only_with_a_request_waiting(site):
    box = site.sandbox(LATE + on_demand())
    box.add_job("Import")
    assert box.sweep(monday("15:00")) == []
    site.queue.submit("load")
    assert [box.sweep(monday(time)) for time in ("15:30", "15:31")] == [[], ["overdue"]]


def test_a_secondary_is_never_overdue_and_counts_afresh_as_primary():
    box = Sandbox(policy("overdue", no_success_for="2h") + policy("primary_replica", database="Sales"), now=MONDAY)
    box.set_primary("Sales", False)
    box.add_job("Backup", history=["succeeded"])
    assert [box.sweep(), box.sweep("2027-03-04 09:00")] == [[], []]
    box.set_primary("Sales", True)
    assert [box.sweep(f"2027-03-04 {time}") for time in ("09:01", "11:01", "11:02")] == [[], [], ["overdue"]]


def test_a_job_with_no_header_can_be_overdue(site):
    box = site.sandbox(LATE)
    box.add_job("Load", attach=False)
    attach_jobs(box.guard, ["Load"], Options(header=False))
    box.start("Load")
    assert box.sweep(monday("10:31")) == ["overdue"]
    box.start("Load")
    assert box.sweep() == ["on_time"]


def test_it_needs_a_limit():
    assert "needs no_success_for, late_by or both" in refusal(Overdue, jobs="*")
