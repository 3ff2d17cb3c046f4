"""The operations with which a sweep records and tells what has become of jobs."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from jobguard.model.changes import Notice
from jobguard.model.launcher import Launcher
from jobguard.model.snapshot import Snapshot
from jobguard.model.state import PolicyCopy
from jobguard.store.encode import LONGEST_NOTICE, copies_text, fitted
from jobguard.store.operations import Call, Operation, Sql, When
from jobguard.store.results import stamp

_A_WHILE = timedelta(hours=1)
_IS_UNKNOWN = "job_id NOT IN (SELECT job_id FROM jobguard.unattached UNION SELECT job_id FROM jobguard.jobs)"


def lock_unchanged(snapshot: Snapshot) -> Call:
    """Refuses unless the job is idle, and nobody has changed it since the snapshot."""
    job, version = snapshot.job, snapshot.enrolment.version if snapshot.enrolment else None
    return Call("jobguard.lock_unchanged", {"job_id": job.job_id, "job_version": job.version, "version": version})


def settle(job_id: str, launcher: Launcher | None) -> Sql:
    """Makes a recreated or copied job an attached one like any other."""
    return Sql(
        "UPDATE jobguard.jobs SET version = version + 1, arrived = NULL, launcher = ? WHERE job_id = ?",
        [launcher and launcher.text(), job_id],
    )


def recover_alerts(job_id: str) -> Call:
    return Call("jobguard.recover_alerts", {"job_id": job_id})


def add_notice(job_id: str, notice: Notice, policies: Sequence[PolicyCopy] = ()) -> Call:
    """`policies` name the notifiers of a job that is not attached."""
    about = {"job_id": job_id, "kind": notice.kind, "body": fitted(notice.text, LONGEST_NOTICE)}
    readers = {"recipient": notice.recipient, "policies": copies_text(policies) if policies else None}
    return Call("jobguard.add_notice", about | readers)


def note_unattached(job: str, *, by_choice: bool) -> Sql:
    """The sweep then says no more about the job."""
    return Sql(
        "INSERT INTO jobguard.unattached (job_id, job_name, by_choice) SELECT job_id, name, ? FROM sysjobs\n"
        f"WHERE name = ? AND {_IS_UNKNOWN}",
        [int(by_choice), job],
    )


def announce(job_id: str, job: str, notice: Notice, policies: Sequence[PolicyCopy]) -> Operation:
    """Tells of a job with no guard, unless another sweep or a person has got there first."""
    is_news = Sql(f"EXISTS (SELECT 1 FROM sysjobs WITH (UPDLOCK) WHERE job_id = ? AND {_IS_UNKNOWN})", [job_id])
    return When(is_news, [note_unattached(job, by_choice=False), add_notice(job_id, notice, policies)])


def move_note(old_id: str, job_id: str, job: str) -> Sql:
    """For a job with no guard that has been renamed or made again."""
    return Sql(
        "UPDATE jobguard.unattached SET job_id = ?, job_name = ?, gone_since = NULL WHERE job_id = ?",
        [job_id, job, old_id],
    )


def forget_announcement(job_id: str) -> Sql:
    return Sql("DELETE FROM jobguard.unattached WHERE job_id = ? AND by_choice = 0", [job_id])


def tell_stranded(job_id: str, notice: Notice, now: datetime) -> Operation:
    """Unless another sweep has just done so."""
    just_told = "SELECT 1 FROM jobguard.notices WHERE job_id = ? AND kind = 'stranded' AND written_at BETWEEN ? AND ?"
    is_news = Sql(f"NOT EXISTS ({just_told})", [job_id, stamp(now - _A_WHILE), stamp(now + _A_WHILE)])
    return When(is_news, [add_notice(job_id, notice)])


def tell_gone(job_id: str, notice: Notice) -> Operation:
    is_news = Sql(
        "EXISTS (SELECT 1 FROM jobguard.jobs WITH (UPDLOCK) WHERE job_id = ? AND gone_told IS NULL)", [job_id]
    )
    mark = Sql("UPDATE jobguard.jobs SET gone_told = 1 WHERE job_id = ?", [job_id])
    return When(is_news, [mark, add_notice(job_id, notice)])
