"""How runs get from Agent's history into a job's record: each once, and as what it was."""

import pytest

from jobguard.engine.situation import Situation
from jobguard.model.header import CHECK, VERDICT
from jobguard.model.run import Run
from jobguard.model.settings import ENABLED, Override
from jobguard.model.state import State
from tests.support.facts import (
    NEXT_YEAR,
    after,
    at,
    cancelled,
    check,
    checked,
    failed,
    given,
    msdb,
    outcome,
    results,
    stamp,
    succeeded,
    sweep,
)

RETRY = 2


@pytest.mark.parametrize(
    ("ended", "worked", "result"),
    [
        (succeeded("11:00"), True, "succeeded"),
        (succeeded("11:00"), False, "skipped"),
        (succeeded("11:00"), None, "unknown"),
        (failed("11:00"), True, "failed"),
        (failed("11:00"), False, "guard_error"),
        (failed("11:00"), None, "unknown"),
        (cancelled("11:00"), True, "cancelled"),
        (cancelled("11:00", last_step=CHECK), None, "cancelled"),
        (outcome(RETRY, "11:00"), True, "unknown"),
        (succeeded("11:00", last_step=VERDICT), True, "skipped"),
        (failed("11:00", last_step=VERDICT), None, "guard_error"),
        (failed("11:00", last_step=CHECK), True, "guard_error"),
        (succeeded("11:00", last_step="Load"), None, "succeeded"),
        (failed("11:00", last_step="Load"), False, "failed"),
    ],
)
def test_a_run_counts_as_work_only_if_the_jobs_own_steps_ran(ended, worked, result):
    decision = sweep(given(history=(ended,), open_runs=(checked("11:00", worked=worked, run_id=4),)))
    assert decision.finished == (Run(at("11:00"), at("11:01"), result, run_id=4),)


def test_a_run_that_went_past_the_header_counts_as_work():
    decision = sweep(given(history=(failed("09:00", took=13005, alerted=True), succeeded("11:00"))))
    assert decision.finished == (
        Run(at("09:00"), at("10:30:05"), "failed", alerted=True),
        Run(at("11:00"), at("11:01"), "succeeded"),
    )


def test_failures_add_to_the_streak():
    state = sweep(given(state=State(streak=2), history=(failed("10:00"), failed("11:00")))).state
    assert (state.streak, state.streak_id, state.failures) == (4, 0, [stamp("10:01"), stamp("11:01")])


def test_a_success_ends_the_streak_and_more_successes_begin_no_new_one():
    state = sweep(given(state=State(streak=2, streak_id=5), history=(succeeded("10:00"), succeeded("11:00")))).state
    assert (state.streak, state.streak_id, state.last_success) == (0, 6, stamp("11:01"))


@pytest.mark.parametrize(
    "ended",
    [
        cancelled("11:00"),
        succeeded("11:00", last_step=VERDICT),
        failed("11:00", last_step=VERDICT),
        outcome(RETRY, "11:00"),
    ],
    ids=["cancelled", "skipped", "guard error", "unknown"],
)
def test_a_run_that_is_not_work_neither_adds_to_the_streak_nor_ends_it(ended):
    state = sweep(given(state=State(streak=2), history=(ended,))).state
    assert (state.streak, state.failures, state.last_success) == (2, [], None)


def test_the_latest_hundred_failures_are_kept():
    earlier = [stamp("08:00") + second for second in range(100)]
    state = sweep(given(state=State(failures=earlier), history=(failed("11:00"),))).state
    assert state.failures == [*earlier[1:], stamp("11:01")]


@pytest.mark.parametrize(("logged", "run_id"), [("10:59:58", 1), ("11:00:02", 1), ("11:00:03", None)])
def test_history_may_date_a_start_two_seconds_away_from_its_check(logged, run_id):
    decision = sweep(given(history=(failed(logged),), open_runs=(checked("11:00"),)))
    assert [run.run_id for run in decision.finished if run.result == "failed"] == [run_id]


def test_starts_a_second_apart_each_get_their_own_outcome():
    rows = checked("11:00:00", run_id=1), checked("11:00:01", run_id=2)
    decision = sweep(given(history=(failed("11:00:01"),), open_runs=rows))
    assert [(run.run_id, run.result) for run in decision.finished] == [(1, "unknown"), (2, "failed")]


def test_of_two_checks_in_one_second_the_one_with_no_outcome_is_counted_first():
    rows = checked("11:00", run_id=1), checked("11:00", run_id=2)
    assert results(check(given(history=(failed("11:00", took=0),), open_runs=rows))) == ["unknown", "failed"]


def test_yesterdays_start_at_the_same_time_is_another_run():
    rows = checked("2027-02-28 11:00", run_id=1), checked("11:00", run_id=2)
    decision = sweep(given(history=(failed("11:00", alerted=True),), open_runs=rows))
    assert [(run.run_id, run.alerted) for run in decision.finished] == [(1, None), (2, True)]


@pytest.mark.parametrize(("took", "started"), [(100, "02:10+01:00"), (10000, "02:10+02:00")])
def test_a_run_in_the_hour_that_the_clocks_repeat_cannot_have_ended_in_the_future(took, started):
    snapshot = given(now="2027-10-31 03:00", history=(failed("2027-10-31 02:10", took=took),))
    (run,) = sweep(snapshot).finished
    assert run.started.astimezone(snapshot.server.zone).isoformat(timespec="minutes").endswith(started)


@pytest.mark.parametrize(
    ("verdict", "worked", "result"),
    [("run", True, "unknown"), ("skip", None, "unknown"), ("skip", False, "skipped"), ("error", False, "guard_error")],
)
def test_a_new_start_closes_a_run_whose_history_was_lost(verdict, worked, result):
    snapshot = given(open_runs=(checked("11:00", verdict, worked=worked, run_id=4),))
    assert check(snapshot).finished == (Run(at("11:00"), at("11:00"), result, run_id=4),)


def test_a_sweep_waits_for_an_outcome_until_a_later_run_has_ended():
    rows = checked("09:30", run_id=1), checked("11:00", run_id=2)
    assert sweep(given(open_runs=rows)).finished == ()
    decision = sweep(given(open_runs=rows, history=(succeeded("08:00"), failed("09:00"), succeeded("10:00"))))
    assert results(decision) == ["succeeded", "failed", "unknown", "succeeded"]


@pytest.mark.parametrize(("started", "closed"), [("11:00", []), ("10:59:58", []), ("10:59:57", ["unknown"])])
def test_a_check_run_by_hand_does_not_close_the_run_in_progress(started, closed):
    assert results(check(given(running_since=at("11:00"), open_runs=(checked(started),)))) == closed


def test_a_sweep_closes_nothing_just_because_the_job_is_running():
    assert sweep(given(running_since=at("11:00"), open_runs=(checked("10:00"),))).finished == ()


def test_a_run_in_progress_does_not_close_runs_later_than_the_last_outcome():
    snapshot = given(running_since=at("11:00"), history=(failed("09:00"),), open_runs=(checked("10:00"),))
    assert results(sweep(snapshot)) == ["failed"]


@pytest.mark.parametrize(("started", "closed"), [("12:00", []), ("12:00:05", []), ("12:00:06", ["unknown"])])
def test_a_run_checked_while_the_clock_was_ahead_is_closed(started, closed):
    assert results(check(given(open_runs=(checked(started),)))) == closed


def test_history_is_read_on_from_the_last_row_seen():
    history = failed("09:00", instance_id=41), failed("10:00", instance_id=42), failed("11:00", instance_id=43)
    assert sweep(given(history=history, history_seen=40)).history_seen == 43
    assert sweep(given(history_seen=40)).history_seen == 40


def test_a_run_in_both_history_and_the_last_outcome_counts_once():
    run = failed("11:00")
    first = sweep(given(history=(run,), last_outcome=run))
    assert results(first) == ["failed"]
    assert results(sweep(after(first, last_outcome=run))) == []


def test_a_run_that_history_has_lost_is_counted_once_from_the_last_outcome():
    first = sweep(given(history=(succeeded("10:00"),), last_outcome=failed("11:00")))
    assert results(first) == ["succeeded", "failed"]
    assert results(sweep(after(first, last_outcome=failed("11:00")))) == []


def test_a_run_whose_history_row_comes_late_is_not_counted_again():
    run = failed("10:00")
    early = sweep(given(last_outcome=run))
    waiting = sweep(after(early, last_outcome=run))
    late = sweep(after(waiting, history=(run, succeeded("11:00")), last_outcome=succeeded("11:00")))
    assert [results(each) for each in (early, waiting, late)] == [["failed"], [], ["succeeded"]]
    assert late.state.read_early is None


def test_a_run_whose_history_row_never_comes_does_not_hide_the_next():
    early = sweep(given(last_outcome=failed("10:00")))
    assert results(sweep(after(early, history=(succeeded("11:00"),)))) == ["succeeded"]


def test_a_run_that_reaches_the_last_outcome_late_is_not_counted_again():
    first = sweep(given(history=(failed("09:00"), failed("10:00"), failed("11:00"))))
    waiting = sweep(after(first))
    assert results(sweep(after(waiting, last_outcome=failed("11:00")))) == []


@pytest.mark.parametrize("counted", ["read_last", "last_outcome"])
def test_when_history_ids_start_again_only_runs_later_than_the_last_counted_are_new(counted):
    state = State(**{"read_last": msdb("08:00"), "last_outcome": msdb("08:00"), counted: msdb("10:00")})
    history = failed("09:00", instance_id=1), failed("10:00", instance_id=2), succeeded("11:00", instance_id=3)
    decision = sweep(given(state=state, history=history, history_seen=900))
    assert (results(decision), decision.history_seen) == (["succeeded"], 3)


@pytest.mark.parametrize(("instance_id", "counted"), [(40, []), (41, ["failed"])])
def test_a_new_history_row_counts_even_if_the_clock_was_put_back(instance_id, counted):
    history = (failed("09:00", instance_id=instance_id),)
    assert results(sweep(given(state=State(read_last=msdb("10:00")), history=history, history_seen=40))) == counted


@pytest.mark.parametrize(("last", "counted"), [("12:00:05", []), ("12:00:06", ["failed"]), (NEXT_YEAR, ["failed"])])
def test_a_run_counted_while_the_clock_was_ahead_does_not_hide_those_after_a_reset(last, counted):
    history = (failed("11:00", instance_id=1),)
    assert results(sweep(given(state=State(read_last=msdb(last)), history=history, history_seen=900))) == counted


@pytest.mark.parametrize(("dated", "taken"), [("11:00", "11:00"), ("12:00:05", "12:00:05"), ("12:00:06", "12:00")])
def test_what_is_dated_in_the_future_counts_as_having_just_happened(dated, taken):
    state = State(failures=[stamp(dated)], last_success=stamp(dated), silenced_until=stamp(dated))
    state = sweep(given(state=state)).state
    assert (state.failures, state.last_success, state.silenced_until) == ([stamp(taken)], stamp(taken), stamp(taken))


def test_a_failure_dated_in_the_future_came_before_a_new_resume_but_not_before_an_old_one():
    ahead = State(failures=[stamp(NEXT_YEAR)], last_success=stamp(NEXT_YEAR), silenced_until=stamp(NEXT_YEAR))
    first = sweep(given(state=ahead, resumed=at("11:00")))
    assert (first.state.failures, first.state.last_success) == ([stamp("11:00")], stamp("11:00"))
    assert first.state.silenced_until == stamp("12:00")
    second = sweep(after(first, resumed=at("11:00"), history=(failed("18:00"),)))
    assert second.state.failures == [stamp("11:00"), stamp("12:00")]


def test_a_resume_dated_in_the_future_takes_no_failure_there_with_it():
    state = sweep(given(state=State(failures=[stamp(NEXT_YEAR)]), resumed=at("18:00"))).state
    assert state.failures == [stamp("12:00")]


@pytest.mark.parametrize(
    ("history", "streak"),
    [
        ((), 0),
        ((failed("09:00"),), 0),
        ((failed("10:00"),), 1),
        ((failed("09:00"), failed("10:30"), failed("11:00")), 2),
        ((succeeded(NEXT_YEAR, last_step=VERDICT), failed("09:00")), 0),
        ((succeeded("10:30", last_step=VERDICT), failed("11:00")), 1),
    ],
)
def test_enabling_a_job_again_resets_its_streak_and_only_later_failures_count(history, streak):
    enabled_at_ten = {"modified": at("10:00"), "overrides": (Override(ENABLED, True, False),)}
    state = sweep(given(state=State(streak=5), history=history, **enabled_at_ten)).state
    assert (state.streak, state.streak_id) == (streak, 1)


def test_the_streak_stands_while_the_job_stays_disabled():
    snapshot = given(state=State(streak=5), enabled=False, overrides=(Override(ENABLED, True, False),))
    assert sweep(snapshot).state.streak == 5


def test_a_report_sees_runs_that_no_decision_has_counted_yet_and_closes_none():
    situation = Situation(given(history=(failed("10:00"),), open_runs=(checked("11:00"),)))
    assert (situation.state.streak, len(situation.caught.finished)) == (1, 1)
