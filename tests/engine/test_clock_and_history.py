"""A clock that was wrong, and history ids that start again."""

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.reports.status import status_of
from jobguard.setup.attach import Options
from tests.support.site import EngineSite, policy

NEXT_YEAR, TODAY = "2028-03-01 09:00", "2027-03-01 10:00"


@pytest.mark.parametrize("checked", [None, "2028-03-01 09:01", TODAY], ids=["unread", "read ahead", "read today"])
def test_resume_ends_the_delay_of_a_failure_dated_in_the_future(site, checked):
    box = site.sandbox(policy("delay", failures=1, for_="3h"))
    box.add_job("ETL")
    box.start("ETL", "failed", at=NEXT_YEAR)
    assert checked is None or box.start("ETL", at=checked).skipped
    box._tick("2027-03-01 10:05")
    site.store.control("resume", "ETL")
    assert box.start("ETL", at="2027-03-01 10:10").result == "succeeded"


def test_that_delay_lasts_its_length_from_when_the_clock_is_right(site):
    box = site.sandbox(policy("delay", failures=1, for_="3h"))
    box.add_job("ETL")
    box.start("ETL", "failed", at=NEXT_YEAR)
    box.sweep()
    assert [box.start("ETL", at=at).skipped for at in (TODAY, "2027-03-01 12:59", "2027-03-01 13:01")] == [
        True,
        True,
        False,
    ]


def test_a_resume_dated_in_the_future_ends_no_later_delay(site):
    box = site.sandbox(policy("delay", failures=1, for_="3h"), now=NEXT_YEAR)
    box.add_job("ETL")
    site.store.control("resume", "ETL")
    box.start("ETL", "failed", at=TODAY)
    assert box.start("ETL").skipped


def test_reminders_and_failure_rates_go_on(site):
    box = site.sandbox(policy("mute_alerts", failures=1) + policy("failure_rate", failures=3, within="1h"), NEXT_YEAR)
    box.add_job("ETL")
    box.start("ETL", "failed")
    assert box.sweep() == ["muted"]
    box.sweep(TODAY)
    for _ in range(2):
        box.start("ETL", "failed")
    assert box.sweep() == ["failure_rate"] and box.sweep("2027-03-02 10:01") == ["reminder"]


def reset_ids(site, box):
    site.needs_stand_in()
    box.agent.tables.purge_history()
    if isinstance(site, EngineSite):
        site.sql("TRUNCATE TABLE sysjobhistory;")
    else:
        site.sql("DELETE FROM sqlite_sequence WHERE name = 'sysjobhistory'")


def test_a_reset_loses_no_run_though_the_last_one_read_is_dated_in_the_future(site):
    box = site.sandbox(now=NEXT_YEAR)
    box.add_job("ETL", history=["failed"] * 2, attach=False)
    attach_jobs(box.guard, ["ETL"], Options(header=False))
    box.sweep()
    reset_ids(site, box)
    box.start("ETL", at=TODAY)
    assert status_of(site.store.snapshot("ETL")).streak == 0


@pytest.mark.parametrize("before", [2, 5, 30], ids=["ids overtake", "the same id again", "ids stay behind"])
def test_every_failure_counts_after_history_ids_are_reset(site, before):
    box = site.sandbox(policy("auto_disable", failures=10))
    reset_ids(site, box)
    box.add_job("ETL", history=["succeeded"] * before, attach=False)
    attach_jobs(box.guard, ["ETL"], Options(header=False))
    box.sweep()
    reset_ids(site, box)
    for streak, notices in ((5, []), (10, ["disabled"])):
        for _ in range(5):
            box.start("ETL", "failed")
        assert box.sweep() == notices and status_of(site.store.snapshot("ETL")).streak == streak


def test_deleting_the_newest_history_counts_no_run_twice(site):
    box = site.sandbox()
    box.add_job("ETL", history=["failed"] * 3)
    box.sweep()
    site.sql("DELETE FROM sysjobhistory WHERE instance_id = (SELECT MAX(instance_id) FROM sysjobhistory)")
    box.sweep()
    assert status_of(site.store.snapshot("ETL")).streak == 3
