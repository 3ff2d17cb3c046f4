"""Writing and mailing notices: `add_notice`, `deliver` and `mark_delivery`."""

from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.session import HIGH, LOW, Row, Session
from jobguard.model.errors import JobguardError
from jobguard.model.times import wall
from jobguard.store.results import utc

_DAY, _NO_JOB = 86400, "00000000-0000-0000-0000-000000000000"
_SWEEP = """SELECT swept_at, IFNULL(sweep_allowance, 900),
    (SELECT agent_start_date FROM syssessions ORDER BY session_id DESC LIMIT 1) FROM jobguard_settings"""
_NOTIFIERS = """
SELECT DISTINCT json_extract(value, '$.definition.notifier') AS notifier
FROM json_each(IFNULL((SELECT policies FROM jobguard_jobs WHERE job_id = ?), ?))
WHERE notifier IS NOT NULL AND json_extract(value, '$.definition.mode') IS NOT 'observe'"""
_ABOUT = """
SELECT COALESCE(j.name, last_name, 'jobguard sweep'), IFNULL(
    (SELECT name FROM sysoperators WHERE id = IFNULL(notify_email_operator_id, last_operator_id)),
    (SELECT operator FROM jobguard_overridden WHERE job_id = ?1 AND setting = 'email'))
FROM (SELECT ?1 AS job_id) LEFT JOIN sysjobs AS j USING (job_id) LEFT JOIN jobguard_jobs USING (job_id)"""
_PASSED = """SELECT started_at FROM jobguard_runs WHERE job_id = ? AND verdict IN ('run', 'skip') AND started_at <= ?
ORDER BY started_at DESC LIMIT 1"""
_TOLD = """SELECT 1 FROM jobguard_notices
WHERE lasting AND written_at BETWEEN ? AND ? AND job_id <> ? AND body = ? AND recipient IS ? AND notifier IS ?
LIMIT 1"""


def add_notice(
    db: Session,
    job_id: str,
    kind: str,
    body: str,
    recipient: str | None = None,
    shared: bool = False,
    again: bool = False,
    policies: str = "[]",
) -> None:
    job_name, operator = db.row(_ABOUT, job_id)
    passed = db.value(_PASSED, job_id, db.now()) if shared and not again else None
    since = max(db.now(-_DAY), passed or "")
    row = {"job_id": job_id, "job_name": job_name, "kind": kind, "body": body, "written_at": db.now()}
    notifiers = [(None, each) for (each,) in db.rows(_NOTIFIERS, job_id, policies)]
    for name, notifier in [(recipient or operator, None), *notifiers]:
        told = shared and db.rows(_TOLD, since, db.now(60), job_id, body, name, notifier)
        delivery = {"lasting": False, "delivered_at": db.now()} if told else {"lasting": shared}
        db.insert("jobguard_notices", row | {"recipient": name, "notifier": notifier} | delivery)


def add_given(db: Session, job: Row, notice: dict[str, Any]) -> None:
    """A notice as a decision or one of its changes carries it."""
    given = {key: notice[key] for key in ("kind", "body", "recipient", "shared", "again")}
    add_notice(db, job["job_id"], **given)


def told_today(db: Session, job_id: str, kind: str) -> bool:
    sql = "SELECT 1 FROM jobguard_notices WHERE written_at > ? AND written_at < ? AND job_id = ? AND kind = ?"
    return bool(db.rows(sql, db.now(-_DAY), db.now(_DAY), job_id, kind))


def sweep_is_stale(db: Session) -> bool:
    swept, allowance, agent_started = db.row(_SWEEP)
    longest = timedelta(seconds=allowance)
    if swept is None or abs(db.clock() - utc(swept)) <= longest:
        return False
    return not agent_started or abs(wall(db.clock(), db.zone) - datetime.fromisoformat(agent_started)) > longest


def wake_for(db: Session) -> str:
    """A request keeps its job's schedule on if it is due by then."""
    swept, allowance, _ = db.row(_SWEEP)
    return db.now(600) if swept and abs(db.clock() - utc(swept)) <= timedelta(seconds=allowance) else "9"


def tell_of_stale_sweep(db: Session, job_id: str) -> None:
    swept = db.value("SELECT swept_at FROM jobguard_settings")
    body = (
        f"No sweep has finished {f'since {swept[:10]} {swept[11:16]} UTC' if swept else 'on this server'}. "
        "Until one does, a job could lose its jobguard steps unnoticed, on-demand requests may be delayed, "
        "and the timetables that T-SQL checks read are not renewed. "
        "Check the job 'jobguard sweep', or whatever else runs `jobguard sweep`."
    )
    _tell_daily(db, "stale_told_at", job_id, "sweep_stale", body)


def sweep_failed(db: Session, error: str) -> None:
    body = (
        "The jobguard sweep has failed. Until it works again, a job could lose its jobguard steps unnoticed, "
        "and on-demand requests may be delayed. "
        f"Run `jobguard doctor`. {error}"
    )
    _tell_daily(db, "failure_told_at", _NO_JOB, "sweep_failed", body)
    deliver(db)


def _tell_daily(db: Session, column: str, job_id: str, kind: str, body: str) -> None:
    mark = f"UPDATE jobguard_settings SET {column} = ? WHERE IFNULL({column}, '') <= ? OR {column} >= ?"
    with db.transaction():
        if db.change(mark, db.now(), db.now(-_DAY), db.now(_DAY)):
            add_notice(db, job_id, kind, body, db.value("SELECT operator FROM jobguard_settings"))


def deliver(db: Session, job_id: str | None = None) -> list[Row]:
    """Mail what waits, and return what still does."""
    bounds = job_id or LOW, job_id or HIGH
    waiting = "SELECT * FROM jobguard_undelivered WHERE job_id BETWEEN ? AND ? ORDER BY recipient, id"
    if not db.rows("SELECT 1 FROM jobguard_notices WHERE delivered_at IS NULL AND job_id BETWEEN ? AND ?", *bounds):
        return []
    sweep_is_live = (db.value("SELECT swept_at FROM jobguard_settings") or "") > db.now(-300)

    def is_due(row: Row) -> bool:
        return not (job_id and sweep_is_live and row["kind"] == "attached")

    with db.transaction():
        mail = [row for row in db.rows(waiting, *bounds) if row["recipient"] and not row["notifier"]]
        for recipient, group in groupby(mail, key=lambda row: row["recipient"]):
            if any(map(is_due, rows := list(group))):
                _mail(db, recipient, rows)
        return list(filter(is_due, db.rows(waiting, *bounds)))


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
        agent.sp_notify_operator(db, recipient, f"jobguard on {db.server_name()}: {subject}", body)
    except JobguardError as refusal:
        error = str(refusal)
    mark_delivery(db, [row["id"] for row in rows], error)
