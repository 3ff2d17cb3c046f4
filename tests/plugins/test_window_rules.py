"""Which starts a `window` skips, and which settings it refuses."""

from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from jobguard.api import Policy
from jobguard.plugins.window import Window
from tests.plugins.facts import DAY, HOUR, NOW, Asked, facts, installed, refusal


def test_a_window_needs_a_header_and_makes_a_broken_guard_fail_the_job():
    assert installed(Policy, "window").needs_header and Window(allow="daily").forbids(facts()) is True


@pytest.mark.parametrize(
    "settings",
    [
        {"allow": "17:00-19:00"},
        {"allow": "08:00-10:00", "timezone": "UTC"},
        {"allow": "Tue", "allow_cron": "0 18 * * *"},
        {"deny": "Tue"},
        {"deny_cron": "* 9 * * *"},
        {"deny": "holidays", "holidays": "2027-03-02"},
    ],
)
def test_a_start_inside_the_window_runs(settings):
    assert Asked(Window.model_validate(settings))() == []


@pytest.mark.parametrize(
    ("settings", "words", "hours"),
    [
        ({"allow": "08:00-10:00"}, "outside the allowed hours", 14),
        ({"allow": "17:00-19:00", "timezone": "UTC"}, "outside the allowed hours", 8),
        ({"allow_cron": "* 20 * * *"}, "outside the allowed hours", 2),
        ({"allow": "daily", "deny": "17:00-19:00"}, "blackout 17:00-19:00", 1),
        ({"deny_cron": "* 18 * * *"}, "blackout * 18 * * *", 1),
        ({"deny": "holidays", "holidays": ["2027-03-01", "2027-03-02"]}, "blackout holidays", 30),
    ],
)
def test_a_start_outside_the_window_is_skipped_until_it_next_opens(settings, words, hours):
    (skip,) = Asked(Window(**settings))()
    assert words in skip.reason.replace("'", "") and (skip.until, skip.firm) == (NOW + hours * HOUR, False)


@pytest.mark.parametrize(("zone", "hours"), [({}, 2), ({"timezone": "UTC"}, 11)])
def test_a_report_shows_the_open_hours_in_the_windows_own_zone(zone, hours):
    times = Window(allow_cron="* 20 * * *", **zone).open_times(NOW, NOW + DAY, ZoneInfo("Asia/Tokyo"))
    assert next(iter(times)) == (NOW + hours * HOUR, NOW + (hours + 1) * HOUR)


def test_explain_gives_the_windows_time_and_its_entries():
    evidence = Asked(Window(allow="Mon", allow_cron="* 9 * * *", deny="Tue")).evidence().replace("'", "")
    assert evidence == "it is Mon 18:00 in Asia/Tokyo; allows Mon | * 9 * * *; denies Tue"
    evidence = Asked(Window(deny="Tue", timezone="America/Lima")).evidence()
    assert "04:00 in America/Lima" in evidence and "allows" not in evidence


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "needs allow, deny"),
        ({"holidays": "US"}, "needs allow, deny"),
        ({"allow": [["Mon"]]}, "single value"),
        ({"allow": [{"Mon": 1}]}, "single value"),
        ({"deny": [None]}, "single value"),
    ],
)
def test_a_window_with_no_usable_entry_is_refused(settings, words):
    assert words in refusal(Window, **settings)


@pytest.mark.parametrize(
    ("settings", "at_fault"), [({"deny": "holidays", "holidays": "Narnia"}, [("holidays", 0)]), ("Mon", [()])]
)
def test_a_refusal_points_only_at_the_setting_that_is_wrong(settings, at_fault):
    with pytest.raises(ValidationError) as refused:
        Window.model_validate(settings)
    assert [each["loc"] for each in refused.value.errors()] == at_fault


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"allow": ["Mon"] * 1000, "deny": "Tue"}, "1,001 entries in allow and deny; the limit is 1,000"),
        ({"allow_cron": ["* * * * *"] * 200, "deny_cron": "0 0 * * *"}, "201 entries in allow_cron and deny_cron"),
        ({"allow": "Mon", "holidays": ["US"] * 1001}, "1,001 entries in holidays"),
        ({"allow": ["Mon".ljust(1000)] * 49 + ["Mon".ljust(999)], "holidays": "US"}, "50,001 characters"),
    ],
)
def test_a_window_past_a_limit_is_refused(settings, words):
    assert words in refusal(Window, **settings)


def test_a_window_exactly_at_the_limits_is_accepted():
    window = Window(allow=["Mon".ljust(1000)] * 48, allow_cron=["* * * * *".ljust(10)] * 200)
    assert Asked(window)() == []


def test_an_editor_sees_entries_as_text():
    assert {"type": "string"} in Window.model_json_schema()["properties"]["allow"]["anyOf"]
    assert Window(allow="Mon").model_dump()["allow"] == (str(Window(allow="Mon").allow[0]),)
