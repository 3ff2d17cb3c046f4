"""Which notices a decision sends, to whom, and how often."""

import pytest

from jobguard.model.changes import Notice
from jobguard.model.effects.mute import Mute
from jobguard.model.effects.notify import Notify
from jobguard.model.header import VERDICT
from jobguard.model.job import NEVER, Alert
from jobguard.model.settings import EMAIL, ENABLED, PAGE, Override
from jobguard.model.state import State
from tests.support.facts import (
    MAIL_ON_FAILURE,
    after,
    broken,
    cancelled,
    check,
    checked,
    failed,
    given,
    kinds,
    policy,
    queue,
    stamp,
    succeeded,
    sweep,
    unloadable,
)

BAD_FILE = "etl.toml cannot be read"
DBA = policy(name="ours", notify="DBA")


@pytest.mark.parametrize("ask", [check, sweep])
def test_a_policys_notice_names_it_and_goes_to_its_own_operator(ask):
    late = Notify("late", "It is late.")
    assert ask(given(), policy(late, name="a", notify="Night shift"), policy(late, name="b")).notices == (
        Notice("late", "It is late. (Policy 'a'.)", "Night shift"),
        Notice("late", "It is late. (Policy 'b'.)", None),
    )


def test_faults_go_to_the_first_operator_that_an_enforced_policy_names():
    others = policy(notify="Trial", observe=True), policy(name="nobody"), unloadable("gone")
    assert check(given(), *others, DBA, policy(name="last", notify="Other")).notify == "DBA"
    assert check(given(), *others).notify is None


@pytest.mark.parametrize("ask", [check, sweep])
def test_a_broken_source_is_told_of_once_and_warned_of_until_it_is_mended(ask):
    first = ask(given(), DBA, problems=(BAD_FILE,))
    assert first.notices == (Notice("policy_error", BAD_FILE, "DBA", shared=True),)
    still = ask(after(first), problems=(BAD_FILE,))
    assert (still.verdict.action, still.notices, still.warnings, still.mended) == ("run", (), (BAD_FILE,), ())
    mended = ask(after(still))
    assert (mended.notices, mended.warnings, mended.mended) == ((), (), (BAD_FILE,))
    assert kinds(ask(after(mended), problems=(BAD_FILE,))) == ["policy_error"]


def test_a_second_fault_is_news_while_the_first_lasts():
    first = check(given(), problems=(BAD_FILE,))
    (notice,) = check(after(first), broken(name="theirs"), DBA, problems=(BAD_FILE,)).notices
    assert (notice.kind, notice.recipient, notice.shared) == ("policy_error", "DBA", True)
    assert "'theirs'" in notice.text
    assert "KeyError" in notice.text


@pytest.mark.parametrize(("one", "other"), [(check, sweep), (sweep, check)])
def test_a_fault_that_a_check_and_a_sweep_both_meet_is_told_of_once_and_either_sees_it_end(one, other):
    first = one(given(), problems=(BAD_FILE,))
    both = other(after(first), problems=(BAD_FILE,))
    again = one(after(both), problems=(BAD_FILE,))
    assert both.notices == again.notices == both.mended == again.mended == ()
    assert (again.state.check_faults, again.state.sweep_faults) == ([BAD_FILE], [BAD_FILE])
    assert check(after(again)).mended == sweep(after(again)).mended == (BAD_FILE,)


def test_a_file_that_only_the_check_cannot_read_is_not_told_of_again_after_every_sweep():
    swept = sweep(after(check(given(), problems=(BAD_FILE,))))
    assert swept.mended == ()
    assert check(after(swept), problems=(BAD_FILE,)).notices == ()


def test_a_rewired_header_is_told_of_once_with_the_cure():
    first = sweep(given(start_step=3), DBA)
    (notice,) = first.notices
    assert (notice.kind, notice.recipient, notice.shared) == ("rewired", "DBA", False)
    assert "step 3" in notice.text
    assert "jobguard attach" in notice.text
    assert sweep(after(first, start_step=3), DBA).notices == ()


@pytest.mark.parametrize("facts", [{"header": False, "start_step": 3}, {"steps": ()}])
def test_a_job_with_no_header_or_whose_steps_were_not_read_is_not_called_rewired(facts):
    assert sweep(given(**facts)).notices == ()


def test_requests_that_no_policy_will_serve_are_told_of():
    (notice,) = sweep(given(queue=queue(1)), DBA).notices
    assert (notice.kind, notice.recipient) == ("stranded", "DBA")
    assert "no on_demand policy" in notice.text


def silenced(until="11:30", streak=0, muted_from=None, **facts):
    return given(state=State(streak=streak, silenced_until=stamp(until), muted_from=muted_from), **facts)


@pytest.mark.parametrize("setting", [EMAIL, PAGE])
def test_a_failure_is_told_of_if_alerts_were_still_off_after_a_recovery(setting):
    overrides = (Override(setting, MAIL_ON_FAILURE, Alert(NEVER)),)
    history = succeeded("10:00"), failed("11:00")
    (notice,) = sweep(given(state=State(streak=5, muted_from=3), overrides=overrides, history=history), DBA).notices
    assert (notice.kind, notice.recipient) == ("missed_alert", "DBA")
    assert "2027-03-01 11:00 failed" in notice.text


def test_a_run_that_began_as_alerts_were_restored_is_told_of_if_it_fails():
    restoring = check(given(email=Alert(NEVER), overrides=(Override(EMAIL, MAIL_ON_FAILURE, Alert(NEVER)),)))
    assert kinds(sweep(after(restoring, now="13:00", history=(failed("12:00"),)))) == ["missed_alert"]
    assert kinds(sweep(after(restoring, now="13:00", history=(failed("12:00:01"),)))) == []


@pytest.mark.parametrize("overrides", [(), (Override(ENABLED, True, False),)])
def test_no_alert_is_missed_on_a_job_that_was_never_muted(overrides):
    assert sweep(given(history=(failed("11:00"),), overrides=overrides)).notices == ()


@pytest.mark.parametrize(
    ("ended", "told"),
    [
        (failed("11:00", alerted=False), True),
        (failed("11:00", last_step=VERDICT), True),
        (failed("11:00", alerted=True), False),
        (succeeded("11:00"), False),
        (succeeded("11:00", last_step=VERDICT), False),
        (cancelled("11:00"), False),
    ],
)
def test_only_a_failure_that_agent_did_not_alert_is_a_missed_alert(ended, told):
    assert kinds(sweep(silenced(history=(ended,)))) == ["missed_alert"] * told


def test_a_run_whose_outcome_was_lost_while_alerts_were_off_may_have_failed():
    (notice,) = check(silenced(open_runs=(checked("11:00"),))).notices
    assert notice.kind == "missed_alert"
    assert "may have failed" in notice.text


@pytest.mark.parametrize(("earlier_failures", "told"), [(2, True), (3, False), (4, False)])
def test_failures_that_a_mute_is_meant_to_silence_are_not_missed_alerts(earlier_failures, told):
    decision = sweep(silenced(streak=earlier_failures, muted_from=3, history=(failed("11:00"),)))
    assert kinds(decision) == ["missed_alert"] * told


def test_no_failure_is_meant_to_be_silent_once_the_mute_has_ended():
    muted = sweep(silenced(streak=5), policy(Mute(3)))
    assert kinds(sweep(after(muted, history=(failed("11:00"),)))) == []
    ended = sweep(after(muted))
    assert kinds(sweep(after(ended, history=(failed("11:00"),)))) == ["missed_alert"]
