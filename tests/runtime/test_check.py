"""The check: which start it judges, what it claims, and what it says."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.model.decision import PAUSE, Verdict, headline
from jobguard.model.errors import ConflictError, JobguardError
from jobguard.runtime.check import check
from jobguard.setup.attach import Options
from jobguard.store.queue import Queue
from jobguard.testing import Sandbox
from tests.support.site import MONDAY, at, on_demand, policy


def sandbox(policies="", **options):
    box = Sandbox(policies, **{"now": MONDAY} | options)
    box.add_job("Import")
    return box


def test_a_run_is_judged_by_when_it_began_on_the_servers_clock_however_slow_the_check():
    box = sandbox(policy("window", deny="08:00-09:00"), timezone="Asia/Tokyo")
    checked = check(box.guard, job_id=box.job("Import").job_id, start=datetime(2027, 3, 1, 8, 59, 59))
    assert checked.headline.startswith("Skip by policy 'window' until 2027-03-01 09:00: ")
    assert checked.snapshot.job.name == "Import" and checked.receipt.errors is None
    assert check(box.guard, "Import").decision.verdict.action == "run"


def test_a_check_finds_its_own_job_by_id_or_by_name():
    box = sandbox()
    box.add_job("Another")
    for name in ("Import", "Another"):
        assert check(box.guard, job_id=box.job(name).job_id).snapshot.job.name == name
        assert check(box.guard, name).snapshot.job.name == name


def test_a_check_by_hand_judges_the_present_whole_second():
    box = sandbox()
    box.store.backend.set_clock(box.now + timedelta(milliseconds=700))
    assert check(box.guard, "Import").decision.start == at(MONDAY)


def test_a_start_in_the_repeated_hour_is_the_one_that_has_just_happened():
    box = sandbox(now="2027-10-31 01:30Z", timezone="Europe/London")
    start = check(box.guard, "Import", start=datetime(2027, 10, 31, 1, 30)).decision.start
    assert start.timestamp() == box.now.timestamp()


def test_a_job_with_no_header_cannot_be_checked():
    box = sandbox()
    box.add_job("Backup", attach=False)
    attach_jobs(box.guard, ["Backup"], Options(header=False))
    with pytest.raises(JobguardError, match="'Backup' has no header"):
        check(box.guard, "Backup")


def pause_before_commits(box, monkeypatch, times):
    commit, left = box.store.commit, list(range(times))

    def interrupted(decision):
        if left:
            box.store.control("pause", "Import", f"patch {left.pop()}", at("2027-03-02"))
        return commit(decision)

    monkeypatch.setattr(box.store, "commit", interrupted)


@pytest.mark.parametrize("times", [1, 7])
def test_a_pause_that_comes_during_a_check_is_obeyed(monkeypatch, times):
    box = sandbox()
    pause_before_commits(box, monkeypatch, times)
    assert check(box.guard, "Import").headline == "Skip by a pause until 2027-03-02 00:00: patch 0."


def test_a_check_gives_up_when_the_job_changes_under_it_eight_times(monkeypatch):
    box = sandbox()
    pause_before_commits(box, monkeypatch, 8)
    with pytest.raises(ConflictError):
        check(box.guard, "Import")


def claimed(attempts=1, by_hand=False):
    """A run of the job's own steps that has got as far as its work, with one request."""
    box = sandbox(on_demand(load={"run": "steps", "attempts": attempts, "retry_after": "1h"}))
    Queue(box.store.backend).submit("load")
    box.agent.tables.started(box.job("Import").job_id, box.now)
    check(box.guard, "Import", start=None if by_hand else box.now.replace(tzinfo=None))
    return box


def fates(box):
    return [(each.status, each.attempts) for each in Queue(box.store.backend).requests()]


@pytest.mark.parametrize(("by_hand", "fate"), [(False, ("running", 1)), (True, ("pending", 0))])
def test_only_a_runs_own_check_claims_requests(by_hand, fate):
    assert fates(claimed(by_hand=by_hand)) == [fate]


@pytest.mark.parametrize(
    ("status", "attempts", "fate"), [(1, 1, "done"), (0, 1, "failed"), (0, 2, "pending"), (3, 1, "failed")]
)
def test_only_a_run_that_succeeded_marks_its_requests_done(status, attempts, fate):
    box = claimed(attempts)
    box.agent.tables.log(box.job("Import").job_id, (0, "(Job outcome)"), True, (box.now, box.now), "")
    box.store.backend.query("UPDATE sysjobhistory SET run_status = ?", status)
    box.store.backend.query("UPDATE sysjobservers SET last_run_outcome = ?", status)
    box.sweep("2027-03-01 09:05")
    assert fates(box) == [(fate, 1)]


@pytest.mark.parametrize(("attempts", "fate"), [(1, "failed"), (2, "pending")])
def test_a_run_whose_outcome_was_lost_does_not_mark_its_requests_done(attempts, fate):
    box = claimed(attempts)
    assert box.start("Import", at="2027-03-01 09:05").skipped and fates(box) == [(fate, 1)]
    assert "unknown" in Queue(box.store.backend).requests()[0].output


@pytest.mark.parametrize(
    ("verdict", "said"),
    [
        (Verdict("run", "no policy blocks this start"), "Run: no policy blocks this start."),
        (Verdict("skip", "shut.", "hours", at(MONDAY)), "Skip by policy 'hours' until 2027-03-01 18:00: shut."),
        (Verdict("skip", "fixing\n  disk X", PAUSE), "Skip by a pause: fixing disk X."),
        (Verdict("error", "it broke", "stand by me"), "Error in policy 'stand by me': it broke."),
        (Verdict("error", "x" * 401), f"Error: {'x' * 400}."),
    ],
)
def test_the_jobs_history_gets_one_short_line_with_the_verdict_its_policy_and_its_end(verdict, said):
    assert headline(verdict, ZoneInfo("Asia/Tokyo")) == said
