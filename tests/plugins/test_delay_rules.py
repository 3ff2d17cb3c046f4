"""When `delay` holds a job back, and for how long."""

from datetime import datetime

import pytest

from jobguard.api import MoveSchedule, Policy, Schedule
from jobguard.plugins.delay import Delay
from tests.plugins.facts import DAY, HOUR, JOB, MINUTE, NOW, SECOND, Asked, facts, installed, refusal, streak

HOURLY = JOB._replace(schedules=(Schedule(4, "hourly", freq_subday_type=8, freq_subday_interval=1),))


def delay(length="3h", failures=2, **settings):
    return Delay.model_validate({"failures": failures, "for": length, **settings})


def test_delay_needs_a_header_and_lets_a_broken_guard_run_the_job():
    assert installed(Policy, "delay").needs_header and not delay().forbids(facts(record=streak(5)))


@pytest.mark.parametrize("failures", [0, 1])
def test_too_few_failures_delay_nothing_and_leave_nothing_to_write(failures):
    assert list(delay().decide(facts(record=streak(failures)))) == []


def test_starts_are_skipped_up_to_and_including_the_end_of_the_delay_and_told_of_once():
    ask = Asked(delay(), record=streak(2))
    skip, notice = ask(now=NOW + MINUTE)
    assert (skip.until, skip.firm) == (NOW + 3 * HOUR + SECOND, False) and "2 failures in a row" in skip.reason
    assert notice.kind == "delayed" and "2027-03-01 21:00" in notice.text
    assert ask.does(now=NOW + 3 * HOUR) == ["Skip"]
    assert ask.does(now=NOW + 3 * HOUR + SECOND) == []


def test_a_delay_ends_on_a_whole_second():
    assert Asked(delay())(record=streak(2, NOW + SECOND / 2))[0].until == NOW + 3 * HOUR + SECOND


@pytest.mark.parametrize("quiet", [{"starting": False}, {"run_once": True}])
def test_nobody_is_told_until_a_start_is_really_held_back(quiet):
    ask = Asked(delay(), record=streak(2))
    assert ask.does(**quiet) == ["Skip"]
    assert ask.does() == ["Skip", "delayed"]


def test_it_takes_as_many_failures_again_to_earn_the_next_delay():
    ask = Asked(delay())
    ask(record=streak(2))
    assert ask.does(record=streak(3, NOW + DAY), now=NOW + DAY) == []
    assert ask.does(record=streak(4, NOW + 2 * DAY), now=NOW + 2 * DAY) == ["Skip", "delayed"]


@pytest.mark.parametrize(
    ("settings", "lengths"),
    [
        ({}, [3 * HOUR] * 3),
        ({"factor": 2}, [3 * HOUR, 6 * HOUR, 12 * HOUR]),
        ({"factor": 1.5}, [3 * HOUR, 4.5 * HOUR]),
        ({"factor": 2, "max": "7h"}, [3 * HOUR, 6 * HOUR, 7 * HOUR, 7 * HOUR]),
        ({"factor": 2, "max": "3h"}, [3 * HOUR] * 2),
        ({"factor": 1000}, [3 * HOUR, 125 * DAY, *[365 * DAY] * 6]),
        ({"factor": 2, "length": "400 days"}, [400 * DAY] * 2),
        ({"factor": 2, "length": "300 days", "max": "500 days"}, [300 * DAY, 500 * DAY]),
    ],
)
def test_each_delay_of_a_streak_grows_by_the_factor_up_to_the_longest(settings, lengths):
    ask, now = Asked(delay(failures=1, **settings)), NOW
    for failures, length in enumerate(lengths, 1):
        skip = ask(record=streak(failures, now), now=now)[0]
        assert skip.until - SECOND - now == length
        now = skip.until


def test_a_success_ends_the_delay_and_the_next_streak_starts_from_the_shortest():
    ask = Asked(delay(factor=2))
    ask(record=streak(2))
    ask(record=streak(4))
    assert ask.does(record=streak(0, streak_id=8)) == [] and ask.memory == {}
    assert ask(record=streak(2, streak_id=8))[0].until == NOW + 3 * HOUR + SECOND


@pytest.mark.parametrize(("resumed", "held"), [(NOW - SECOND, True), (NOW, False), (NOW + MINUTE, False)])
def test_resume_ends_only_a_delay_that_had_begun(resumed, held):
    assert bool(Asked(delay())(record=streak(2), now=NOW + HOUR, resumed=resumed)) is held


def test_a_delay_shrinks_when_a_failure_dated_in_the_future_is_put_right():
    ask = Asked(delay())
    ask(record=streak(3, NOW + 30 * DAY), now=NOW + 30 * DAY)
    assert ask(record=streak(3))[0].until == NOW + 3 * HOUR + SECOND


def test_schedules_are_left_alone_unless_the_policy_says_to_move_them():
    assert Asked(delay()).does(job=HOURLY, record=streak(2)) == ["Skip", "delayed"]


def test_a_sweep_that_moves_a_schedule_tells_of_the_delay_since_no_start_will():
    shared = HOURLY.schedules[0]._replace(schedule_id=5, shared=True)
    job = JOB._replace(schedules=(shared, *HOURLY.schedules))
    _, move, notice = Asked(delay(move_schedule=True))(job=job, record=streak(2), starting=False)
    assert move == MoveSchedule(4, datetime(2027, 3, 1, 22)) and notice.kind == "delayed"


@pytest.mark.parametrize(
    ("before_the_last", "starting", "moved"), [(0, True, False), (0, False, True), (1, True, True)]
)
def test_a_schedule_is_moved_only_if_that_saves_a_start_other_than_the_one_in_hand(before_the_last, starting, moved):
    ask = Asked(delay(move_schedule=True), job=HOURLY, record=streak(2))
    assert ("MoveSchedule" in ask.does(now=NOW + 3 * HOUR - before_the_last * SECOND, starting=starting)) is moved


def test_explain_says_when_the_next_delay_is_earned_and_when_the_latest_ends():
    assert (
        Asked(delay()).evidence(record=streak(1)).endswith("1 failure in a row so far; the next delay begins after 2")
    )
    evidence = Asked(delay()).evidence(record=streak(2))
    assert "begins after 4" in evidence and "2027-03-01 21:00" in evidence


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"max": "2h"}, "max = 2h"), ({"factor": 0.99}, "equal to 1"), ({"factor": 1000.5}, "equal to 1000")],
)
def test_a_delay_that_would_shrink_or_grow_absurdly_is_refused(settings, words):
    assert words in refusal(delay, **settings)


def test_a_factor_of_one_may_be_spelled_out():
    assert delay(factor=1) == delay()
