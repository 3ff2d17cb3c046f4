"""A suggestion is made for a near miss, and for nothing else."""

import pytest

from jobguard.cli.main import COMMANDS
from jobguard.model.text import suggestion
from jobguard.model.times import parse_zone

NAMES = [
    *("monday", "wednesday", "saturday", "daily", "window", "on_demand", "mute_alerts", "failures", "deny", "jobs"),
    *("policy", "status", "undelete", "pause", "ETL Sales", "ETL Stock"),
]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Mnday", "monday"),
        ("wensday", "wednesday"),
        ("dayly", "daily"),
        ("windw", "window"),
        ("stauts", "status"),
        ("failurs", "failures"),
        ("den", "deny"),
        ("job", "jobs"),
        ("polcy", "policy"),
        ("ETL Sale", "ETL Sales"),
        ("mute", "mute_alerts"),
    ],
)
def test_a_near_miss_is_named(typed, meant):
    assert suggestion(typed, NAMES) == f"; did you mean '{meant}'?"


@pytest.mark.parametrize("typed", ["after", "overdue", "cancel", "delete", "unpause", "holiday", "ETL Audit", ""])
def test_another_word_gets_no_suggestion(typed):
    assert suggestion(typed, NAMES) == ""


def test_an_unrelated_command_gets_no_suggestion():
    assert suggestion("destroy", COMMANDS) == ""


@pytest.mark.parametrize("typed", ["Europe/Pars", "Paris"])
def test_a_time_zone_is_suggested(typed):
    with pytest.raises(ValueError, match="did you mean 'Europe/Paris'"):
        parse_zone(typed)
