"""A broken source never switches protection off, and never affects other policies."""

import json
import shutil

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.guard.attach import Options
from jobguard.guard.guard import Guard
from jobguard.guard.sweep import sweep
from tests.support.site import policy

NEVER = policy("window", "never", "ETL*", deny="daily")


@pytest.fixture
def box(site):
    box = site.sandbox()
    site.write(NEVER)
    box.guard.path = str(site.policies)
    for name in ("ETL", "ETL 2", "Backup"):
        box.add_job(name, attach=False)
    attach_jobs(box.guard, ["ETL", "ETL 2", "Backup"], Options())
    return box


def start(box, name="ETL"):
    box.guard.forget()
    return box.start(name)


@pytest.mark.parametrize(
    "broken",
    [
        "[policy.never",
        NEVER.replace("daily", "dayly"),
        NEVER.replace("jobs", "job"),
        NEVER.replace("[policy.", "[polcy."),
        NEVER.replace("ETL*", "Other").replace("deny", "den"),
        None,
    ],
    ids=["syntax", "value", "selector", "section", "selection and key", "folder"],
)
def test_the_copy_from_attach_holds_and_one_notice_is_sent(site, box, broken):
    site.write(broken) if broken else shutil.rmtree(site.policies)
    assert [start(box, name).result for name in ("ETL", "ETL 2", "Backup", "ETL")] == [
        "skipped",
        "skipped",
        "succeeded",
        "skipped",
    ]
    assert box.notices() == ["policy_error"]


def test_other_policies_follow_their_own_files(site, box):
    site.write("[policy.never")
    site.write(policy("window", "backups", "Backup", deny="daily"), "other.toml")
    assert start(box, "Backup").skipped
    (site.policies / "other.toml").unlink()
    assert not start(box, "Backup").skipped


def test_a_removed_policy_is_gone(site, box):
    (site.policies / "main.toml").unlink()
    assert start(box).result == "succeeded" and box.notices() == []


def test_a_fault_is_told_again_after_it_was_mended(site, box):
    for text in ("[", NEVER, "["):
        site.write(text)
        start(box)
    assert box.notices() == ["policy_error", "policy_error"]


def test_a_folder_that_only_the_sweep_can_read_is_told_once(site, box):
    box.guard.path = str(site.folder / "unreachable")
    for _ in range(3):
        assert start(box).skipped
        sweep(Guard(site.store))
    assert box.notices() == ["policy_error"]


def test_a_row_replaces_a_file_and_keeps_its_own_last_good_form(site, box):
    site.call("jobguard.put_policy", name="NEVER", kind="window", settings=json.dumps({"jobs": "ETL"}))
    site.sql(
        "INSERT INTO jobguard.windows (policy, weekday, start_time, end_time) "
        "VALUES ('never', 'Monday', '08:00:00', '17:00:00')"
    )
    assert start(box).result == "succeeded"
    site.sql("UPDATE jobguard.policies SET settings = '{'")
    assert start(box).result == "succeeded"
    assert box.start("ETL", at="2027-03-01 18:00").skipped
    assert box.notices() == ["policy_error"]
