"""Writing and mailing notices: `add_notice`, `deliver` and `mark_delivery`."""

from itertools import groupby
from typing import Any

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.session import HIGH, LOW, Row, Session
from jobguard.model.errors import JobguardError

_NOTIFIERS = """
SELECT DISTINCT json_extract(value, '$.definition.notifier') AS notifier FROM jobguard_jobs, json_each(policies)
WHERE job_id = ? AND notifier IS NOT NULL AND json_extract(value, '$.definition.mode') IS NOT 'observe'"""
_TOLD = """
SELECT 1 FROM jobguard_notices
WHERE lasting AND written_at BETWEEN ?1 AND ?2 AND job_id <> ?3 AND body = ?4 AND recipient IS ?5 AND notifier IS ?6
    AND written_at >= IFNULL((
        SELECT started_at FROM jobguard_runs WHERE job_id = ?3 AND verdict IS NOT NULL ORDER BY started_at DESC LIMIT 1
    ), '')
LIMIT 1"""


def add_notice(db: Session, job: Row, notice: dict[str, Any]) -> None:
    job_id, body = job["job_id"], notice["body"]
    recipient = notice.get("recipient") or db.value(
        "SELECT COALESCE((SELECT name FROM sysoperators WHERE id = notify_email_operator_id), "
        "(SELECT operator FROM jobguard_overridden WHERE job_id = j.job_id AND setting = 'email')) "
        "FROM sysjobs AS j WHERE job_id = ?",
        job_id,
    )
    shared = bool(notice.get("shared"))
    row = {"job_id": job_id, "job_name": job["name"], "kind": notice["kind"], "body": body, "written_at": db.now()}
    for name, notifier in [(recipient, None), *((None, each) for (each,) in db.rows(_NOTIFIERS, job_id))]:
        if not (shared and db.rows(_TOLD, db.now(-86400), db.now(60), job_id, body, name, notifier)):
            db.insert("jobguard_notices", row | {"recipient": name, "notifier": notifier, "lasting": shared})


def deliver(db: Session, job_id: str | None = None) -> list[Row]:
    """Mail what waits, and return what still does."""
    bounds = job_id or LOW, job_id or HIGH
    waiting = "SELECT * FROM jobguard_undelivered WHERE job_id BETWEEN ? AND ? ORDER BY recipient, id"
    if not db.rows("SELECT 1 FROM jobguard_notices WHERE delivered_at IS NULL AND job_id BETWEEN ? AND ?", *bounds):
        return []
    with db.transaction():
        mail = [row for row in db.rows(waiting, *bounds) if row["recipient"] and not row["notifier"]]
        for recipient, group in groupby(mail, key=lambda row: row["recipient"]):
            _mail(db, recipient, list(group))
        return db.rows(waiting, *bounds)


def mark_delivery(db: Session, ids: list[int], error: str | None = None) -> None:
    for notice_id in ids:
        db.update("jobguard_notices", {"delivered_at": None if error else db.now(), "last_error": error}, id=notice_id)


def _mail(db: Session, recipient: str, rows: list[Row]) -> None:
    titles = [f"{row['job_name']}: {row['kind']}" for row in rows]
    subject = " ".join((titles[0] if len(rows) == 1 else f"{len(rows)} notices").splitlines())
    body = "".join(
        f"{title}, {row['written_at'][:19].replace('T', ' ')} UTC\r\n{row['body']}\r\n\r\n"
        for title, row in zip(titles, rows, strict=True)
    )
    error = None
    try:
        agent.sp_notify_operator(db, recipient, f"jobguard on embedded: {subject}", body)
    except JobguardError as refusal:
        error = str(refusal)
    mark_delivery(db, [row["id"] for row in rows], error)
