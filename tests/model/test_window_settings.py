"""A window's holidays and limits, read as a policy file gives them."""

import subprocess
import sys
from datetime import UTC, date

import pytest

from jobguard.config.validate import RefusedError, build_policy, tidy
from jobguard.engine.catalog import Catalog
from tests.support.site import at


def window(**settings):
    return build_policy("w", tidy({"kind": "window", "jobs": "*", **settings}), Catalog())


def faults(**settings):
    with pytest.raises(RefusedError) as refusal:
        window(**settings)
    return refusal.value.faults


@pytest.mark.parametrize(
    ("holidays", "shut", "open_"),
    [
        ("us", ["07-04", "07-05", "12-24", "12-31"], ["07-06", "03-07"]),
        ("de-By", ["01-06"], ["01-07"]),
        ("DE", ["10-03"], ["01-06"]),
        ("SE", ["06-06"], ["03-07"]),
        (date(2027, 3, 2), ["03-02"], ["03-03"]),
        (["GB-ENG", "2027-03-02..2027-03-04", 20270309], ["08-30", "03-02", "03-04", "03-09"], ["03-05"]),
        ("US, 2027-11-26", ["11-25", "11-26"], ["11-24"]),
    ],
)
def test_holidays(holidays, shut, open_):
    calendar = window(deny="holidays", holidays=holidays).calendar
    assert [day for day in shut + open_ if calendar.is_open(at(f"2027-{day} 12:00"), UTC)] == open_


@pytest.mark.parametrize(
    ("holidays", "words"),
    [
        ("XX", "'XX', which is not a country code"),
        ("MON", "'MON', which is not a country code"),
        ("Germany", "did you mean 'DE'"),
        ("DE-XX", "'XX', which is not a region of DE; its regions are BB"),
        ("2027-02-30", "not a date"),
        ("", "is not a country code"),
        ([], "no holidays setting"),
    ],
)
def test_bad_holidays_are_one_fault(holidays, words):
    (fault,) = faults(deny="holidays", holidays=holidays)
    assert words in fault


def test_business_days_need_no_holidays():
    assert window(allow="first business day").calendar.next_open(at("2026-12-20"), UTC) == at("2027-01-01")


def test_whether_days_can_be_both_depends_on_the_holidays():
    entry = "first business day 2027-01-04"
    assert window(allow=entry, holidays="US").calendar.is_open(at("2027-01-04"), UTC)
    assert "none can be" in faults(allow=entry)[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"deny_cron": ["nonsense"] * 3000}, "3,000 entries in allow_cron and deny_cron; the limit is 200"),
        ({"allow": ["nonsense"] * 1000, "deny": "Mon"}, "1,001 entries in allow and deny; the limit is 1,000"),
        ({"allow": "Mon", "holidays": ["nonsense"] * 1001}, "1,001 entries in holidays"),
        ({"allow": ["nonsense " * 200] * 30}, "the limit is 50,000"),
    ],
)
def test_too_many_entries_are_refused_unread(settings, words):
    (fault,) = faults(**settings)
    assert words in fault and "nonsense" not in fault


def test_a_window_at_the_limits_is_accepted():
    policy = window(allow=["second Tuesday 22:00-02:00"] * 1000, deny_cron=["* * * * *"] * 200)
    assert policy.calendar.next_open(at("2027-03-01"), UTC) is None


def test_the_holidays_library_is_imported_only_for_a_country():
    script = (
        "import sys; from jobguard.plugins.window import Window;"
        "Window(allow='business days', holidays='2027-12-24'); print('holidays' in sys.modules);"
        "Window(allow='business days', holidays='US'); print('holidays' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True"]
