"""Saving a job before it is deleted: `archive_job` and `read_archives`."""

import json

from jobguard.embedded.sqlite.overrides import forget_lost_alerts, restore_settings
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError

_PARTS = (
    """SELECT j.name, description, start_step_id, g.start_step AS own_start_step,
        (SELECT name FROM syscategories WHERE category_id = j.category_id) AS category_name,
        notify_level_eventlog, notify_level_email, notify_level_page, notify_level_netsend,
        (SELECT name FROM sysoperators WHERE id = notify_email_operator_id) AS notify_email_operator_name,
        (SELECT name FROM sysoperators WHERE id = notify_page_operator_id) AS notify_page_operator_name,
        (SELECT name FROM sysoperators WHERE id = notify_netsend_operator_id) AS notify_netsend_operator_name,
        IFNULL((SELECT original_a FROM jobguard_overrides WHERE job_id = j.job_id AND setting = 'delete_level'),
            delete_level) AS delete_level
    FROM sysjobs AS j JOIN jobguard_jobs AS g USING (job_id) WHERE job_id = ?""",
    "SELECT * FROM sysjobsteps WHERE job_id = ?",
    "SELECT * FROM sysjobschedules JOIN sysschedules USING (schedule_id) WHERE job_id = ?",
    "SELECT name FROM sysalerts WHERE job_id = ?",
)
_NOT_KEPT = ("job_id", "owner_sid", "version_number")


def archive_job(db: Session, job: Row) -> bool:
    """Returns whether this is news, rather than another try at a deletion."""
    job_id = job["job_id"]
    if db.rows("SELECT 1 FROM jobguard_requests WHERE job_id = ? AND finished_at IS NULL", job_id):
        raise JobguardError("The job has open requests, so it is not deleted.")
    if db.rows("SELECT 1 FROM sysmaintplan_subplans WHERE job_id = ?", job_id):
        raise JobguardError("The job belongs to a maintenance plan, so it is not deleted.")
    forget_lost_alerts(db, job)
    for setting in ("email", "page", "schedule_start", "schedule_enabled"):
        restore_settings(db, job, setting)
    parts = [json.dumps([_kept(row) for row in db.rows(sql, job_id)]) for sql in _PARTS]
    recent = db.rows("SELECT 1 FROM jobguard_archives WHERE job_id = ? AND archived_at > ?", job_id, db.now(-86400))
    db.change(
        "REPLACE INTO jobguard_archives VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(job_id, job["name"], db.now(), job["owner_sid"], db.is_sysadmin(job["owner_sid"]), *parts),
    )
    return not recent


def read_archives(db: Session) -> RowSets:
    db.require_sysadmin("Restoring a job")
    return [
        db.rows(
            "SELECT a.*, l.holder AS owner FROM jobguard_archives AS a "
            "LEFT JOIN access AS l ON l.holder = a.owner_sid AND l.kind IN ('login', 'sysadmin') "
            "WHERE job_id NOT IN (SELECT job_id FROM sysjobs) GROUP BY job_id ORDER BY archived_at DESC"
        ),
        db.rows(
            "SELECT 'operator' AS kind, name, id FROM sysoperators "
            "UNION ALL SELECT 'category', name, category_id FROM syscategories "
            "UNION ALL SELECT 'schedule', name, schedule_id FROM sysschedules "
            "UNION ALL SELECT 'alert', name, id FROM sysalerts WHERE job_id IS NULL"
        ),
    ]


def _kept(row: Row) -> dict[str, object]:
    return {name: value for name, value in dict(row).items() if value is not None and name not in _NOT_KEPT}
