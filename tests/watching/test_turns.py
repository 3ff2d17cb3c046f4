"""`depends` and `exclusive`. The sandbox begins at 09:00 on a Monday."""

from unittest.mock import patch

import pytest

from jobguard.runtime.check import check
from jobguard.testing import Sandbox
from tests.support.site import MONDAY, policy

AFTER_LOAD = policy("depends", jobs="Report", on="Load", wait="2h")


def with_jobs(box, *names):
    for name in names:
        box.add_job(name, every="1d")
    return box


def sweep(box, after="3m", **options):
    box.advance(after)
    box.sweep(**options)
    return box.started


def test_each_reason_to_wait_and_then_the_make_up(site):
    box = with_jobs(site.sandbox(AFTER_LOAD), "Load", "Report")
    assert box.start("Report").reason == "'Load' has not run"
    box.start("Load", "failed")
    assert box.start("Report").reason == "the last run of 'Load' failed"
    box.hold("Load")
    assert box.start("Report").reason == "'Load' is running" and sweep(box) == []
    box.finish("Load")
    assert [sweep(box), sweep(box)] == [["Report"], []]
    assert box.start("Report").reason == "'Load' has not run since this job's last success"


def test_a_skip_of_the_other_job_is_not_its_work():
    box = with_jobs(
        Sandbox(AFTER_LOAD + policy("window", jobs="Load", deny="09:00-10:00"), now=MONDAY), "Load", "Report"
    )
    assert box.start("Load").skipped and box.start("Report").skipped


def test_a_failed_run_may_be_repeated_on_the_same_input():
    box = with_jobs(Sandbox(AFTER_LOAD, now=MONDAY), "Load", "Report")
    box.start("Load")
    assert [box.start("Report", work).result for work in ("failed", "succeeded")] == ["failed", "succeeded"]


def test_the_other_job_need_not_be_attached(site):
    box = site.sandbox(AFTER_LOAD)
    box.add_job("Load", attach=False)
    assert with_jobs(box, "Report").start("Report").skipped
    box.start("Load")
    assert sweep(box) == ["Report"]


def test_it_gives_up_after_its_wait_and_says_why(site):
    box = with_jobs(site.sandbox(AFTER_LOAD), "Load", "Report")
    box.start("Report")
    assert box.sweep("2027-03-01 11:01") == ["missed"]
    assert "within 2h to make up for it: 'Load' has not run" in site.sql("SELECT body FROM jobguard.notices")[0]["body"]
    box.start("Load")
    assert sweep(box) == []


def test_a_check_still_makes_two_round_trips(site):
    box = with_jobs(site.sandbox(policy("depends", jobs="Report", on=["Load", "Stage"])), "Load", "Stage", "Report")
    with patch.object(site.backend, "call", wraps=site.backend.call) as calls:
        assert check(box.guard, "Report").decision.verdict.action == "skip"
    assert [each.args[0] for each in calls.call_args_list] == ["jobguard.snapshot", "jobguard.commit_decision"]


def test_a_circle_is_refused(site, run):
    site.write(
        AFTER_LOAD + policy("depends", "back", "Load", on="Stage") + policy("depends", "on", "Stage", on="Report")
    )
    refused = run("validate", site.policies)
    assert refused.code == 1 and (refused.out + refused.err).count("wait for each other in a circle") == 1


def test_an_unknown_name_is_refused_and_one_that_goes_is_a_guard_error(world):
    world.site.write(AFTER_LOAD)
    world.box.add_job("Report", attach=False)
    refused = world.run("attach", "Report", "--policies", world.site.policies)
    assert refused.code == 1 and "Load" in refused.out + refused.err
    world.box.add_job("Load", attach=False)
    assert world.run("attach", "Report", "--policies", world.site.policies).code == 0
    world.site.call("sp_delete_job", job_name="Load")
    assert world.start("Report").result == "guard_error" and "'Load'" in world.text("guard_error")


@pytest.mark.parametrize("limit", [1, 2])
def test_the_longest_waiting_get_the_free_places(site, limit):
    box = with_jobs(site.sandbox(policy("exclusive", limit=limit)), *"ABCDE")
    working, waiting = "AB"[:limit], "EDC"
    assert all(box.hold(name).result == "running" for name in working)
    assert all(box.start(name).skipped for name in waiting) and sweep(box) == []
    for name in working:
        box.finish(name)
    assert sweep(box, work="held") == sorted(waiting[:limit]) and sweep(box) == []
    box.finish("E")
    assert sweep(box) == [waiting[limit]]


def test_a_job_that_another_policy_skips_takes_no_place():
    box = with_jobs(Sandbox(policy("exclusive") + policy("window", jobs="A", deny="09:00-10:00"), now=MONDAY), "A", "B")
    assert box.start("A").skipped and box.hold("B").result == "running"


def test_a_run_that_began_before_the_policy_holds_a_place_from_the_next_sweep():
    box = with_jobs(Sandbox("", now=MONDAY), "A", "B")
    box.hold("A")
    box.set_policies(policy("exclusive"))
    sweep(box)
    assert box.start("B").reason == "it must wait its turn while 'A' is running"


def test_a_place_held_by_a_run_that_died_with_agent_is_freed(site):
    box = with_jobs(site.sandbox(policy("exclusive")), "A", "B")
    box.hold("A")
    assert box.start("B").skipped
    box.agent.tables.new_session(box.now)
    assert sweep(box) == ["B"]


def test_an_observing_group_holds_nobody_back(site):
    box = with_jobs(site.sandbox(policy("exclusive", mode="observe")), "A", "B")
    box.hold("A")
    assert box.start("B").result == "succeeded"
    assert (
        "would skip (it must wait its turn"
        in site.sql("SELECT observed FROM jobguard.runs ORDER BY id")[-1]["observed"]
    )


def test_a_start_that_a_window_skips_as_well_is_the_windows_and_is_not_made_up():
    box = with_jobs(
        Sandbox(AFTER_LOAD + policy("window", jobs="Report", deny="09:00-10:00"), now=MONDAY), "Load", "Report"
    )
    assert box.start("Report").policy == "window"
    box.start("Load")
    assert sweep(box, "1h") == []
