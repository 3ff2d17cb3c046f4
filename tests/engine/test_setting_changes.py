"""The settings that policies change, and how they come back."""

import pytest

from jobguard.model.changes import Action, OverrideSetting, RestoreSetting
from jobguard.model.decision import Verdict
from jobguard.model.effects.delete import Delete, why_undeletable
from jobguard.model.effects.disable import Disable
from jobguard.model.effects.move_schedule import MoveSchedule
from jobguard.model.effects.mute import Mute
from jobguard.model.effects.skip import Skip
from jobguard.model.effects.switch_schedule import SwitchSchedule
from jobguard.model.job import ALWAYS, NEVER, ON_FAILURE, ON_SUCCESS, Alert
from jobguard.model.settings import (
    DELETE_LEVEL,
    EMAIL,
    ENABLED,
    PAGE,
    FirstStart,
    Override,
    ScheduleEnabled,
    ScheduleStart,
)
from tests.support.facts import (
    HOURLY,
    MAIL_ON_FAILURE,
    at,
    broken,
    check,
    facts_shown,
    given,
    job,
    policy,
    queue,
    reading,
    sweep,
)

SILENT = Alert(NEVER)
MUTED = {
    "has_alert_note": True,
    "email": SILENT,
    "operator": None,
    "overrides": (Override(EMAIL, MAIL_ON_FAILURE, SILENT, "Ops"),),
}
DISABLED_BY_US = (Override(ENABLED, True, False),)
BEING_DELETED = {"delete_level": ON_SUCCESS, "overrides": (Override(DELETE_LEVEL, NEVER, ON_SUCCESS),)}

DELAYED = Skip("delayed", at("14:00"))
NIGHTLY = HOURLY._replace(schedule_id=8, name="Nightly", active_start_time=10000)
AS_SET_UP, AT_TWO = FirstStart(20260101, 60000), FirstStart(20270301, 140000)
MOVE = MoveSchedule(7, reading("14:00"))
MOVED = {
    "schedules": (HOURLY._replace(active_start_date=AT_TWO.date, active_start_time=AT_TWO.time), NIGHTLY),
    "overrides": (Override(ScheduleStart(7), AS_SET_UP, AT_TWO),),
}
SWITCHED_OFF = {
    "schedules": (HOURLY._replace(enabled=False), NIGHTLY),
    "overrides": (Override(ScheduleEnabled(7), True, False),),
}


@pytest.mark.parametrize("ask", [check, sweep])
def test_a_mute_switches_off_failure_mail_and_the_pager(ask):
    pager = Alert(ON_FAILURE, 6)
    assert ask(given(page=pager), policy(Mute())).changes == (
        OverrideSetting(EMAIL, MAIL_ON_FAILURE, SILENT, "p"),
        OverrideSetting(PAGE, pager, SILENT, "p"),
    )


def test_a_muted_job_that_mails_on_completion_still_mails_its_successes():
    changes = check(given(email=Alert(ALWAYS, 5)), policy(Mute())).changes
    assert changes == (OverrideSetting(EMAIL, Alert(ALWAYS, 5), Alert(ON_SUCCESS, 5), "p"),)


@pytest.mark.parametrize("level", [NEVER, ON_SUCCESS])
def test_a_mute_leaves_alone_a_job_that_does_not_alert_on_failure(level):
    assert check(given(email=Alert(level, 5)), policy(Mute())).changes == ()


def test_a_mute_in_force_is_not_applied_again_and_ends_when_no_policy_wants_it():
    assert check(given(**MUTED), policy(Mute())).changes == ()
    assert check(given(**MUTED), policy()).changes == (RestoreSetting(EMAIL),)


def test_alerts_come_back_when_the_muting_policy_breaks_or_only_observes():
    assert check(given(**MUTED), broken()).changes == (RestoreSetting(EMAIL),)
    assert check(given(**MUTED), policy(Mute(), observe=True)).changes == (RestoreSetting(EMAIL),)


def test_an_alert_that_a_person_set_during_a_mute_stands():
    assert check(given(**MUTED | {"email": Alert(ON_FAILURE, 9)}), policy(Mute())).changes == ()


@pytest.mark.parametrize(("mutes", "meant"), [([Mute()], 0), ([Mute(3), Mute(5)], 3), ([Mute(5), Mute(3)], 3)])
def test_the_earliest_mute_says_which_failures_are_meant_to_be_silent(mutes, meant):
    assert check(given(), policy(*mutes)).state.muted_from == meant


@pytest.mark.parametrize(
    "overridden",
    [
        MUTED,
        BEING_DELETED,
        MOVED,
        SWITCHED_OFF,
        {"page": SILENT, "overrides": (Override(PAGE, Alert(ON_FAILURE, 6), SILENT),)},
    ],
    ids=["e-mail", "deletion", "start", "switch", "pager"],
)
def test_policies_see_the_job_as_its_owner_set_it_up(overridden):
    as_set_up = {"schedules": (HOURLY, NIGHTLY), "page": Alert(ON_FAILURE, 6)}
    assert facts_shown(given(**as_set_up | overridden | {"has_alert_note": False})).job == job(**as_set_up)


def test_policies_see_a_job_that_was_disabled_as_disabled():
    assert facts_shown(given(enabled=False, overrides=DISABLED_BY_US)).job == job(enabled=False)


@pytest.mark.parametrize("ask", [check, sweep])
def test_disabling_a_job_tells_the_policys_operator_why(ask):
    decision = ask(given(), policy(Disable("10 failures"), notify="DBA"))
    (change,) = decision.changes
    assert change == OverrideSetting(ENABLED, True, False, "p", change.notice)
    assert (change.notice.kind, change.notice.recipient, decision.notices) == ("disabled", "DBA", ())
    assert "10 failures" in change.notice.text


@pytest.mark.parametrize("overrides", [(), DISABLED_BY_US])
def test_a_disabled_job_is_not_disabled_again(overrides):
    assert check(given(enabled=False, overrides=overrides), policy(Disable("bad"))).changes == ()


def test_only_a_person_enables_a_job_again():
    assert sweep(given(enabled=False, overrides=DISABLED_BY_US)).changes == ()
    assert sweep(given(enabled=True, overrides=DISABLED_BY_US)).changes == (RestoreSetting(ENABLED),)


def test_a_job_that_was_enabled_again_can_be_disabled_afresh():
    ended, again = check(given(overrides=DISABLED_BY_US), policy(Disable("bad"))).changes
    assert (ended, again.setting, again.value) == (RestoreSetting(ENABLED), ENABLED, False)


def test_a_start_of_an_expired_job_is_skipped_and_agent_deletes_it_as_that_ends():
    decision = check(given(), policy(Delete("expired"), notify="DBA"))
    (change,) = decision.changes
    assert decision.verdict == Verdict("skip", "expired", "p")
    assert change == OverrideSetting(DELETE_LEVEL, NEVER, ON_SUCCESS, "p", change.notice)
    assert (change.notice.kind, change.notice.recipient) == ("deleted", "DBA")
    assert "expired" in change.notice.text
    assert "jobguard undelete" in change.notice.text


def test_a_sweep_deletes_an_expired_job_once_and_changes_none_of_its_settings():
    policies = policy(Disable("bad"), Delete("expired")), policy(Delete("old"), name="other")
    (change,) = sweep(given(**MUTED), *policies).changes
    assert change == Action("delete", "deleted", notice=change.notice)
    assert change.notice.kind == "deleted"


def test_a_deletion_that_agent_did_not_carry_out_is_tried_again_with_no_second_notice():
    again = check(given(**BEING_DELETED), policy(Delete("expired")))
    assert (again.verdict.action, again.changes) == ("skip", ())
    assert sweep(given(**BEING_DELETED), policy(Delete("expired"))).changes == (Action("delete", "deleted"),)


def test_a_deletion_is_called_off_when_no_policy_wants_it():
    assert check(given(**BEING_DELETED)).changes == (RestoreSetting(DELETE_LEVEL),)


@pytest.mark.parametrize("ask", [check, sweep])
@pytest.mark.parametrize("obstacle", [{"maintenance_plan": True}, {"queue": queue(due=0, open=1)}])
def test_a_job_with_a_maintenance_plan_or_open_requests_is_skipped_but_stays(ask, obstacle):
    decision = ask(given(**obstacle), policy(Delete("expired")))
    assert (decision.verdict.action, decision.changes) == ("skip", ())


def test_a_policy_can_say_what_keeps_a_job_from_being_deleted():
    assert "maintenance plan" in why_undeletable(job(maintenance_plan=True), None)
    assert "open requests" in why_undeletable(job(), queue(1))
    assert why_undeletable(job(), queue(0)) is None


@pytest.mark.parametrize("ask", [check, sweep])
def test_a_skipped_jobs_schedule_is_moved(ask):
    assert ask(given(), policy(DELAYED, MOVE)).changes == (OverrideSetting(ScheduleStart(7), AS_SET_UP, AT_TWO, "p"),)


@pytest.mark.parametrize("order", [1, -1])
def test_of_several_moves_the_earliest_stands(order):
    policies = [policy(DELAYED, MOVE, name="early"), policy(MoveSchedule(7, reading("2027-03-02 09:00")))][::order]
    assert check(given(), *policies).changes == (OverrideSetting(ScheduleStart(7), AS_SET_UP, AT_TWO, "early"),)


def test_of_two_equal_moves_the_first_policy_is_named():
    (change,) = check(given(), policy(DELAYED, MOVE, name="first"), policy(MOVE)).changes
    assert change.policy == "first"


def test_each_schedule_is_moved_by_itself():
    decision = check(given(schedules=(HOURLY, NIGHTLY)), policy(DELAYED, MOVE, MoveSchedule(8, reading("15:00"))))
    assert [(each.setting.schedule_id, each.value.time) for each in decision.changes] == [(7, 140000), (8, 150000)]


def test_a_moved_schedule_stays_until_the_delay_changes():
    assert check(given(**MOVED), policy(DELAYED, MOVE)).changes == ()
    longer = check(given(**MOVED), policy(DELAYED, MoveSchedule(7, reading("16:00"))))
    assert longer.changes == (OverrideSetting(ScheduleStart(7), AT_TWO, FirstStart(20270301, 160000), "p"),)


@pytest.mark.parametrize(
    ("facts", "policies"),
    [
        ({}, [policy(MOVE)]),
        ({}, [policy(MOVE), broken(name="other")]),
        ({"run_once": True}, [policy(Skip("firm", firm=True), MOVE)]),
        ({"enabled": False}, [policy(DELAYED, MOVE)]),
        ({}, [policy(DELAYED, MOVE), policy(Disable("bad"), name="other")]),
    ],
    ids=["it runs", "guard error", "run-once", "disabled", "being disabled"],
)
def test_a_moved_schedule_is_put_back_unless_the_job_is_held_and_will_start_again(facts, policies):
    assert RestoreSetting(ScheduleStart(7)) in check(given(**MOVED | facts), *policies).changes


def test_a_policy_that_only_would_disable_the_job_does_not_stop_a_move():
    watcher = policy(Disable("bad"), name="watcher", observe=True)
    assert check(given(**MOVED), policy(DELAYED, MOVE), watcher).changes == ()


@pytest.mark.parametrize("effect", [MOVE, SwitchSchedule(7, False)])
@pytest.mark.parametrize(
    ("facts", "changed"),
    [
        ({"schedules": (NIGHTLY,)}, False),
        ({"schedules": (HOURLY._replace(shared=True),)}, False),
        ({"queue": queue()}, False),
        ({"queue": queue()._replace(schedule_id=8)}, True),
        ({"owner": "app", "owner_is_sysadmin": False}, False),
        ({"owner": "app", "owner_is_sysadmin": None}, False),
        ({"owner": "sa", "owner_is_sysadmin": True}, True),
        ({"owner": "etl", "owner_is_sysadmin": False}, True),
    ],
)
def test_only_a_schedule_that_is_the_jobs_alone_and_its_owners_to_change_is_changed(effect, facts, changed):
    assert len(check(given(**facts), policy(DELAYED, effect)).changes) == changed


def test_a_schedule_is_held_off_for_as_long_as_a_policy_wants():
    off = policy(SwitchSchedule(7, False))
    assert sweep(given(), off).changes == (OverrideSetting(ScheduleEnabled(7), True, False, "p"),)
    assert sweep(given(**SWITCHED_OFF), off).changes == ()
    assert sweep(given(**SWITCHED_OFF)).changes == (RestoreSetting(ScheduleEnabled(7)),)


@pytest.mark.parametrize("overridden", [MOVED, SWITCHED_OFF])
def test_the_override_of_a_schedule_that_was_removed_ends(overridden):
    decision = sweep(given(**overridden | {"schedules": ()}), policy(DELAYED, MOVE, SwitchSchedule(7, False)))
    assert decision.changes == (RestoreSetting(overridden["overrides"][0].setting),)


def test_settings_keep_the_names_under_which_their_overrides_are_stored():
    settings = EMAIL, PAGE, ENABLED, DELETE_LEVEL, ScheduleStart(7), ScheduleEnabled(7)
    assert [(each.name, each.schedule_id) for each in settings] == [
        ("email", 0),
        ("page", 0),
        ("enabled", 0),
        ("delete_level", 0),
        ("schedule_start", 7),
        ("schedule_enabled", 7),
    ]
