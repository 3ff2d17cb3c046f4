"""When `auto_delete` stops a job, warns of it and deletes it."""

import pytest

from jobguard.api import Policy, QueueDepth
from jobguard.plugins.auto_delete import AutoDelete
from tests.plugins.facts import DAY, HOUR, JOB, NOW, SECOND, Asked, facts, installed, refusal

AT_NOW, LONG_AGO = "2027-03-01 18:00", "2026-01-01 12:00"
IN_A_PLAN = JOB._replace(maintenance_plan=True)


def auto_delete(after=AT_NOW, jobs="Load", **settings):
    return AutoDelete.model_validate({"after": after, "jobs": jobs, **settings})


def test_auto_delete_can_look_after_a_job_with_no_header():
    assert installed(Policy, "auto_delete").needs_header is False


@pytest.mark.parametrize(
    ("after", "ends"),
    [
        (AT_NOW, NOW),
        ("2027-03-01 18:00Z", NOW + 9 * HOUR),
        ("2027-03-01", NOW + 6 * HOUR),
        (20270301, NOW + 6 * HOUR),
        ("101 days", NOW + DAY),
        ("2400:00:00", NOW),
    ],
)
def test_a_job_is_deleted_from_its_time_on_the_servers_clock_and_not_a_second_sooner(after, ends):
    ask = Asked(auto_delete(after))
    assert ask.does(now=ends - SECOND) == []
    assert ask.does(now=ends) == ["Delete"]


def test_the_dba_is_told_when_the_jobs_time_ended():
    ask = Asked(auto_delete())
    assert AT_NOW in ask(now=NOW + DAY)[0].reason and AT_NOW in ask.evidence(now=NOW - DAY)


@pytest.mark.parametrize("after", [LONG_AGO, AT_NOW])
def test_a_job_that_was_already_past_its_time_gets_a_weeks_warning(after):
    ask = Asked(auto_delete(after), since=NOW)
    notice, skip = ask()
    assert notice.kind == "expiring" and "2027-03-08 18:00" in notice.text and after in notice.text
    assert skip.firm and after in skip.reason
    for waited in (SECOND, 3 * DAY, 7 * DAY - SECOND):
        assert ask.does(now=NOW + waited) == ["Skip"]
    assert ask.does(now=NOW + 7 * DAY) == ["Delete"]


def test_a_job_is_never_deleted_within_three_days_of_a_warning_that_came_late():
    ask = Asked(auto_delete(LONG_AGO), since=NOW - 30 * DAY)
    assert "2027-03-04 18:00" in ask()[0].text
    assert ask.does(now=NOW + 3 * DAY - SECOND) == ["Skip"]
    assert ask.does(now=NOW + 3 * DAY) == ["Delete"]


def test_editing_the_policy_gives_a_new_warning_and_a_new_week():
    ask = Asked(auto_delete(LONG_AGO))
    ask(since=NOW)
    edited = NOW + 6 * DAY
    assert ask.does(since=edited, now=edited) == ["expiring", "Skip"]
    assert ask.does(since=edited, now=edited + 7 * DAY - SECOND) == ["Skip"]


@pytest.mark.parametrize(
    ("obstacle", "words"), [({"job": IN_A_PLAN}, "maintenance plan"), ({"queue": QueueDepth(1, 0, 1)}, "open requests")]
)
def test_a_job_that_cannot_go_is_skipped_and_told_of_once_and_goes_when_it_can(obstacle, words):
    ask = Asked(auto_delete())
    notice, skip = ask(**obstacle)
    assert notice.kind == "not_deleted" and words in notice.text and skip.firm
    assert ask.does(**obstacle) == ["Skip"]
    assert ask.does(queue=QueueDepth(1)) == ["Delete"]


def test_a_new_reason_for_keeping_a_job_is_told_of_too():
    ask = Asked(auto_delete())
    ask(job=IN_A_PLAN)
    assert ask.does(queue=QueueDepth(1, 1, 1)) == ["not_deleted", "Skip"]


def test_a_job_with_no_header_is_disabled_while_it_waits():
    ask = Asked(auto_delete(LONG_AGO), since=NOW, has_header=False)
    assert ask.does() == ["expiring", "Disable"] and LONG_AGO in ask()[0].reason
    assert ask.does(job=JOB._replace(enabled=False)) == []
    assert ask.does(job=JOB._replace(enabled=False), now=NOW + 7 * DAY) == ["Delete"]


@pytest.mark.parametrize(("left", "fails"), [(7 * DAY + SECOND, False), (7 * DAY, True), (-30 * DAY, True)])
def test_a_broken_guard_fails_the_job_from_its_last_week_on(left, fails):
    assert auto_delete().forbids(facts(now=NOW - left)) is fails


@pytest.mark.parametrize(
    ("jobs", "categories", "named"),
    [("*", (), "['*']"), ("? *", (), "['? *']"), (["Tmp *", "*"], (), "'*'"), ((), "?*", "['?*']"), ("*", "?", "'*'")],
)
def test_a_policy_that_would_delete_any_job_is_refused(jobs, categories, named):
    told = refusal(auto_delete, jobs=jobs, categories=categories)
    assert "would delete any job" in told and named in told


@pytest.mark.parametrize(("jobs", "categories"), [("Tmp *", ()), ("X*", ()), ("*", "Scratch"), ((), "Scratch")])
def test_part_of_a_name_or_a_category_is_enough_to_delete_by(jobs, categories):
    assert Asked(auto_delete(jobs=jobs, categories=categories)).does() == ["Delete"]


@pytest.mark.parametrize(
    ("after", "words"),
    [("0s", "longer than zero"), ("soon", "as an age"), ("2027-02-30", "not a date"), ("31/12/2027", "20271231")],
)
def test_a_time_that_is_neither_a_date_nor_an_age_is_refused(after, words):
    assert words in refusal(auto_delete, after=after)
