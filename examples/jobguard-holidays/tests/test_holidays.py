from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from jobguard.api import JobguardError
from jobguard.testing import Sandbox

POLICY = """
[policy.days-off]
kind = "public_holiday"
jobs = ["Payroll"]
country = "DE"
"""


def test_christmas_is_skipped_through_its_second_day():
    server = Sandbox(POLICY, timezone="Europe/Berlin")
    server.add_job("Payroll")
    with freeze_time("2027-12-24 22:59"):
        assert not server.start("Payroll").skipped
    with freeze_time("2027-12-24 23:00"):
        assert server.start("Payroll").until == datetime(2027, 12, 26, 23, tzinfo=UTC)


def test_an_unknown_country_is_refused():
    with pytest.raises(JobguardError, match="XX"):
        Sandbox(POLICY.replace("DE", "XX"))
