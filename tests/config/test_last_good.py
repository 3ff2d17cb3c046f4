"""A broken source never switches protection off, and never affects other policies."""

import shutil
import sys

import pytest

from jobguard.embedded.jobs import attach_jobs
from jobguard.runtime.guard import Guard
from jobguard.setup.attach import Options
from jobguard.sweep.run import sweep
from tests.support.site import policy

BLACKOUT = policy("window", "never", "ETL*", deny="weekdays")


@pytest.fixture
def box(site):
    box = site.sandbox()
    site.write(BLACKOUT)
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
        BLACKOUT.replace("weekdays", "weakdays"),
        BLACKOUT.replace("jobs", "job"),
        BLACKOUT.replace("[policy.", "[polcy."),
        BLACKOUT.replace("ETL*", "Other").replace("deny", "den"),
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
    assert box.notices() == ["policy_error"] * len(box.notices()) and site.mail() == ["ETL: policy_error"]


def test_other_policies_follow_their_own_files(site, box):
    site.write("[policy.never")
    site.write(policy("window", "backups", "Backup", deny="weekdays"), "other.toml")
    assert start(box, "Backup").skipped
    (site.policies / "other.toml").unlink()
    assert not start(box, "Backup").skipped


def test_a_removed_policy_is_gone_and_that_is_told(site, box):
    (site.policies / "main.toml").unlink()
    site.write("# None on purpose.", "other.toml")
    assert start(box).result == "succeeded" and box.notices() == ["unguarded"]


def test_a_fault_is_told_again_after_it_was_mended(site, box):
    for text in ("[", BLACKOUT, "["):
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
    site.put_policy("NEVER", "window", jobs="ETL")
    site.sql(
        "INSERT INTO jobguard.windows (policy, weekday, start_time, end_time) "
        "VALUES ('never', 'Monday', '08:00:00', '17:00:00')"
    )
    assert start(box).result == "succeeded"
    site.sql("UPDATE jobguard.policies SET settings = '{'")
    assert start(box).result == "succeeded"
    assert box.start("ETL", at="2027-03-01 18:00").skipped
    assert box.notices() == ["policy_error"]


@pytest.mark.parametrize("content", [b"", b" \r\n\t", b"\xef\xbb\xbf", "\r\n".encode("utf-16"), None])
def test_an_empty_file_or_folder_is_broken(site, box, content):
    file = site.policies / "main.toml"
    file.unlink() if content is None else file.write_bytes(content)
    assert start(box).skipped and start(box).skipped and box.notices() == ["policy_error"]
    site.write("# None on purpose.")
    assert not start(box).skipped


@pytest.mark.skipif(sys.platform == "win32", reason="Links were not tested: on Windows they need a privilege.")
@pytest.mark.parametrize("loss", ["emptied", "gone"])
def test_a_linked_subfolder_is_read_once_and_its_loss_is_a_fault(site, box, loss):
    shared = site.folder / "shared"
    shared.mkdir()
    (shared / "backups.toml").write_text(policy("window", "backups", "Backup", deny="weekdays"))
    for name, target in (("team", shared), ("again", shared), ("loop", site.policies)):
        (site.policies / name).symlink_to(target)
    assert start(box, "Backup").skipped and box.notices() == []
    (shared / "backups.toml").unlink()
    if loss == "gone":
        shared.rmdir()
    assert start(box, "Backup").skipped and set(box.notices()) == {"policy_error"}


def outage(site, box, *names, text="["):
    """The kinds of the mails that these jobs' checks send, a minute later."""
    box.advance("1m")
    site.write(text)
    before = len(site.mail())
    for name in names:
        start(box, name)
    return [subject.rpartition(": ")[2] for subject in site.mail()[before:]]


def test_the_next_outage_is_told_though_two_checks_met_the_last_at_once(site, box):
    assert outage(site, box, "ETL", "ETL 2") == ["policy_error"]
    site.sql("UPDATE jobguard.notices SET lasting = 1")
    assert outage(site, box, "ETL", text=BLACKOUT) == []
    assert outage(site, box, "Backup", "ETL", "ETL 2") == ["policy_error"]


@pytest.mark.parametrize("teller", ["detached", "idle"])
def test_the_next_outage_is_told_though_the_first_teller_never_sees_the_mend(site, box, teller):
    assert outage(site, box, "ETL") == ["policy_error"]
    if teller == "detached":
        site.store.control("detach", "ETL")
    else:
        assert outage(site, box, "ETL 2", text=BLACKOUT) == []
    assert outage(site, box, "ETL 2", "Backup") == ["policy_error"]


def test_hundreds_of_faults_are_a_few_notices(site, box):
    dates = [f"2027-13-{number}" for number in range(300)]
    assert outage(site, box, "ETL", text=policy("window", "never", "ETL*", deny=dates)) == ["policy_error"]
    many = "".join(policy("window", f"bad-{number}", "ETL*", deny="dayly") for number in range(300))
    assert outage(site, box, "ETL", text=many) == ["4 notices"]
