"""What `auto_disable`, `mute_alerts` and `failure_rate` make of a job's failures."""

import pytest

from jobguard.api import Mute, Policy, Record
from jobguard.model.job import ALWAYS, ON_FAILURE, ON_SUCCESS, Alert
from jobguard.plugins.auto_disable import AutoDisable
from jobguard.plugins.failure_rate import FailureRate
from jobguard.plugins.mute_alerts import MuteAlerts
from tests.plugins.facts import DAY, HOUR, JOB, MINUTE, NOW, SECOND, Asked, facts, installed, refusal, runs, streak

ALERTING = JOB._replace(email=Alert(ON_FAILURE, 1))


@pytest.mark.parametrize("kind", ["auto_disable", "mute_alerts", "failure_rate"])
def test_these_policies_can_look_after_a_job_with_no_header(kind):
    assert installed(Policy, kind).needs_header is False


@pytest.mark.parametrize(
    ("failures", "enabled", "effects"),
    [(2, True, []), (3, True, ["Disable", "Skip"]), (9, True, ["Disable", "Skip"]), (9, False, [])],
)
def test_a_job_is_disabled_at_its_streak_but_runs_when_started_by_hand(failures, enabled, effects):
    assert Asked(AutoDisable(failures=3)).does(record=streak(failures), job=JOB._replace(enabled=enabled)) == effects


def test_the_dba_is_told_how_many_failures_disabled_the_job():
    ask = Asked(AutoDisable(failures=3), record=streak(4))
    assert ["4 failures in a row" in each.reason for each in ask()] == [True, True]
    assert "4 failures in a row" in ask.evidence() and "disabled after 3" in ask.evidence()


def muted(**settings):
    ask = Asked(MuteAlerts(failures=2, **settings), job=ALERTING, record=streak(2))
    assert ask.does() == ["Mute", "muted"]
    return ask


def test_the_first_failures_alert_and_the_rest_are_muted_with_one_notice():
    ask = Asked(MuteAlerts(failures=2), job=ALERTING)
    assert ask(record=streak(1)) == []
    mute, notice = ask(record=streak(2))
    assert mute == Mute(after=2) and notice.kind == "muted" and "2 failures in a row" in notice.text
    assert ask(record=streak(3), finished=runs("failed")) == [Mute(after=2)]
    assert "3 failures in a row so far; failure alerts are muted after 2" in ask.evidence(record=streak(3))


@pytest.mark.parametrize(
    ("alerts", "mutes"), [({}, False), ({"email": Alert(ON_SUCCESS, 1)}, False), ({"page": Alert(ALWAYS, 1)}, True)]
)
def test_only_a_job_that_alerts_on_failure_is_muted(alerts, mutes):
    ask = Asked(MuteAlerts(failures=2), job=JOB._replace(**alerts), record=streak(5))
    assert bool(ask()) is mutes and ("no failure alert" in ask.evidence()) is not mutes


@pytest.mark.parametrize(("settings", "gap"), [({}, DAY), ({"remind": "2h"}, 2 * HOUR)])
def test_a_reminder_comes_once_in_each_period_of_a_mute(settings, gap):
    ask = muted(**settings)
    for due in (NOW + gap, NOW + 2 * gap):
        assert ask.does(now=due - SECOND) == ["Mute"]
        assert ask.does(now=due) == ["Mute", "reminder"]


@pytest.mark.parametrize(("put_back", "reminded"), [(MINUTE, False), (MINUTE + SECOND, True), (300 * DAY, True)])
def test_the_wait_for_a_reminder_starts_afresh_when_the_clock_is_put_back_over_a_minute(put_back, reminded):
    ask = muted()
    assert ask.does(now=NOW - put_back) == ["Mute"]
    assert ("reminder" in ask.does(now=NOW - put_back + DAY)) is reminded


def test_a_success_ends_the_mute_with_one_notice():
    ask = muted()
    assert ask.does(record=streak(0, streak_id=8), finished=runs("skipped", "succeeded")) == ["recovered"]
    assert ask.does(record=streak(0, streak_id=8), finished=runs("succeeded")) == []


def test_a_recovery_and_a_new_streak_between_two_sweeps_are_both_told_of():
    news = {"record": streak(2, streak_id=8), "finished": runs("succeeded", "failed", "failed")}
    assert muted().does(**news) == ["recovered", "Mute", "muted"]


def test_a_streak_that_a_person_reset_is_no_recovery_but_the_next_mute_is_told_of():
    ask = muted()
    assert ask.does(record=streak(0, streak_id=8)) == []
    assert ask.does(record=streak(2, streak_id=8)) == ["Mute", "muted"]


def rate(failures=3, **lasting):
    return Asked(FailureRate(failures=failures, within="10m"), **lasting)


def failed(*minutes, new=1):
    """Failures that ended so many minutes from now, of which the last few are new."""
    ends = [(NOW + each * MINUTE).timestamp() for each in minutes]
    return {"record": Record(0, 1, None, ends), "finished": runs("succeeded", *["failed"] * new)}


@pytest.mark.parametrize(
    ("minutes", "new", "notices"),
    [
        ((0,), 1, 0),
        ((-1, 0), 2, 0),
        ((-10, -5, 0), 1, 1),
        ((-10.02, -5, 0), 1, 0),
        ((-90, -10, -5, 0), 1, 1),
        ((-2, -1, 0), 0, 0),
        ((-3, -2, -1, 0), 4, 1),
        ((-62, -61, -60, 0), 2, 1),
        ((-62, -61, -60, 0), 1, 0),
        ((-62, -61, -60, -2, -1, 0), 6, 2),
    ],
)
def test_each_burst_of_failures_is_told_of_once_even_with_successes_between(minutes, new, notices):
    assert rate().does(**failed(*minutes, new=new)) == ["failure_rate"] * notices


def test_a_burst_is_told_of_again_only_after_a_failure_that_was_not_part_of_one():
    ask = rate()
    assert "3 failures within 10m" in ask(**failed(0, 1, 2))[0].text
    assert ask.does(**failed(0, 1, 2, new=0)) == []
    assert ask.does(**failed(0, 1, 2, 3)) == []
    assert ask.does(**failed(0, 1, 2, 3, 60)) == []
    assert ask.does(**failed(0, 1, 2, 3, 60, 61, 62, new=2)) == ["failure_rate"]


def test_a_quiet_spell_between_two_sweeps_is_not_forgotten():
    ask = rate(2)
    ask(**failed(0, 1))
    ask(**failed(0, 1, 60))
    assert ask.does(**failed(0, 1, 60, 61)) == ["failure_rate"]


@pytest.mark.parametrize(
    ("minutes", "notices"), [((-13, -12, -10.02), 0), ((-13, -12, -10), 1), ((-13, -12, -11, -3), 1)]
)
def test_a_burst_from_well_before_the_policy_is_not_news_but_counts_towards_one(minutes, notices):
    assert rate(since=NOW).does(**failed(*minutes, new=len(minutes))) == ["failure_rate"] * notices


def test_a_rate_of_one_tells_of_the_very_first_failure():
    assert rate(1).does(**failed(0)) == ["failure_rate"]


def test_a_job_with_no_burst_leaves_nothing_to_write():
    assert list(rate().policy.decide(facts(**failed(0)))) == []


def test_explain_counts_the_recent_failures():
    assert rate().evidence(**failed(-11, -10, 0)).startswith("2 failures in the last 10m")


def test_a_rate_can_count_only_as_many_failures_as_are_kept():
    assert rate(100).does(**failed(*[0] * 100)) == ["failure_rate"]
    assert "100" in refusal(rate, failures=101) and "1" in refusal(rate, failures=0)
