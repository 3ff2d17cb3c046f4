"""Changing settings and putting them back, and the note of its muted alerts that a job carries."""

import json
import re

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.notices import add_notice
from jobguard.embedded.sqlite.session import Row, Session
from jobguard.model.errors import JobguardError
from jobguard.model.inspection import ALERT_NOTE

Columns = tuple[int, int]
"""A value as `jobguard_overrides` holds it."""
_COLUMNS = {
    "email": ("notify_level_email", "notify_email_operator_id"),
    "page": ("notify_level_page", "notify_page_operator_id"),
    "enabled": ("enabled", "0"),
    "delete_level": ("delete_level", "0"),
    "schedule_start": ("active_start_date", "active_start_time"),
    "schedule_enabled": ("enabled", "0"),
}
_ALERTS = ("email", "page")
_LONGEST_DESCRIPTION = 512
_NOTE = re.compile(re.escape(ALERT_NOTE) + r"([^]]*)]")
_MUTED = """SELECT setting, original_a AS level, operator FROM jobguard_overridden
WHERE job_id = ? AND setting IN ('email', 'page') ORDER BY setting"""
_NOTE_PLACES = """SELECT step_id, command, owner_sid FROM sysjobsteps JOIN sysjobs USING (job_id)
WHERE job_id = ?1 AND step_name = 'jobguard verdict' AND command LIKE '%EXEC jobguard.verdict %'
UNION ALL SELECT 0, IFNULL(description, ''), owner_sid FROM sysjobs WHERE job_id = ?1"""
_IMPORT_NOTE = """
INSERT OR IGNORE INTO jobguard_overrides
    (job_id, setting, target, original_a, original_b, applied_a, applied_b, operator)
SELECT ?1, setting, 0, level, IFNULL(o.id, -1), level % 2, level % 2 * IFNULL(o.id, -1), operator
FROM (
    SELECT json_extract(value, '$.setting') AS setting, json_extract(value, '$.operator') AS operator,
        CASE json_extract(value, '$.level') WHEN 3 THEN 3 ELSE 2 END AS level
    FROM json_each(?2) WHERE type = 'object'
) LEFT JOIN sysoperators AS o ON o.name = operator
WHERE setting IN ('email', 'page') AND operator IS NOT NULL"""


def override_setting(
    db: Session, job: Row, setting: str, target: int, expect: Columns, value: Columns, policy: str
) -> bool:
    if _read(db, job, setting, target) != expect:
        return False
    if target and jobs_of(db, target) != [job["job_id"]]:
        return False
    key = {"job_id": job["job_id"], "setting": setting, "target": target}
    applied = {"applied_a": value[0], "applied_b": value[1], "policy": policy}
    if not db.update("jobguard_overrides", applied, **key):
        operator = db.value("SELECT name FROM sysoperators WHERE id = ?", expect[1]) if not target else None
        schedule_name = db.value("SELECT name FROM sysschedules WHERE schedule_id = ?", target)
        original = {
            "original_a": expect[0],
            "original_b": expect[1],
            "operator": operator,
            "schedule_name": schedule_name,
        }
        db.insert("jobguard_overrides", key | applied | original)
    write_setting(db, job, setting, target, value)
    if setting in _ALERTS:
        write_alert_note(db, job["job_id"])
    return True


def restore_settings(db: Session, job: Row, only: str | None = None, only_target: int | None = None) -> None:
    for row in db.rows(
        "DELETE FROM jobguard_overrides WHERE job_id = ? AND setting = IFNULL(?, setting) "
        "AND target = IFNULL(?, target) RETURNING *",
        *(job["job_id"], only, only_target),
    ):
        setting, target = row["setting"], row["target"]
        original, applied = (row["original_a"], row["original_b"]), (row["applied_a"], row["applied_b"])
        now = _read(db, job, setting, target)
        if now and setting == "schedule_start":
            day, clock = (original[at] if now[at] == applied[at] else now[at] for at in (0, 1))
            original, applied = (day, clock), now
        if setting != "enabled" and now == applied and now != original:
            write_setting(db, job, setting, target, original, row["operator"])
        if setting in _ALERTS:
            write_alert_note(db, job["job_id"])


def forget_lost_alerts(db: Session, job: Row) -> None:
    for setting, operator in db.rows(
        "SELECT setting, operator FROM jobguard_overridden AS v WHERE job_id = ? AND setting IN ('email', 'page') "
        "AND NOT EXISTS (SELECT 1 FROM sysoperators WHERE name = v.operator)",
        job["job_id"],
    ):
        db.change("DELETE FROM jobguard_overrides WHERE job_id = ? AND setting = ?", job["job_id"], setting)
        lost = f"The operator '{operator}' no longer exists, so the job's {setting} alert was not restored."
        write_alert_note(db, job["job_id"])
        add_notice(db, job["job_id"], "effect_failed", f"{lost} Give the job another operator.")


def write_alert_note(db: Session, job_id: str) -> None:
    muted = [dict(row) for row in db.rows(_MUTED, job_id)]
    entries = json.dumps(muted, ensure_ascii=False, separators=(",", ":"))[1:-1]
    note = ALERT_NOTE + entries.replace("]", "\\u005d").replace("$", "\\u0024") + "]" if muted else ""
    for step_id, text, owner in db.rows(_NOTE_PLACES, job_id):
        wanted = _NOTE.sub("", text)
        wanted += note if step_id or len(wanted + note) <= _LONGEST_DESCRIPTION else ""
        note = ""
        if wanted == text:
            continue
        with db.as_owner(owner):
            if step_id:
                agent.sp_update_jobstep(db, step_id, job_id, command=wanted)
            else:
                agent.sp_update_job(db, job_id, description=wanted)


def noted_alerts(db: Session, job_id: str) -> str:
    """The job's note, as a JSON array."""
    notes = (found[1] for _, text, _ in db.rows(_NOTE_PLACES, job_id) if (found := _NOTE.search(text)))
    return next((f"[{each}]" for each in notes if db.value("SELECT json_valid(?)", f"[{each}]")), "[]")


def recover_alerts(db: Session, job_id: str) -> None:
    job = db.find_job(job_id)
    if db.change(_IMPORT_NOTE, job_id, noted_alerts(db, job_id)):
        forget_lost_alerts(db, job)
        for setting in _ALERTS:
            restore_settings(db, job, setting)
    write_alert_note(db, job_id)


def write_setting(
    db: Session, job: Row, setting: str, target: int, value: Columns, operator: str | None = None
) -> None:
    arguments: dict[str, object] = {
        name: part for name, part in zip(_COLUMNS[setting], value, strict=True) if name != "0"
    }
    if target:
        with db.as_owner(db.value("SELECT owner_sid FROM sysschedules WHERE schedule_id = ?", target)):
            agent.sp_update_schedule(db, target, **arguments)
        return
    if setting in ("email", "page"):
        name = db.value(
            "SELECT name FROM sysoperators WHERE id = ? OR name = ? ORDER BY id <> ?", value[1], operator, value[1]
        )
        if value[1] and name is None:
            raise JobguardError(
                f"The operator '{operator}' no longer exists. Create it again, or give the job another."
            )
        arguments = {f"notify_level_{setting}": value[0], f"notify_{setting}_operator_name": name or ""}
    with db.as_owner(job["owner_sid"]):
        agent.sp_update_job(db, job["job_id"], None, **arguments)


def jobs_of(db: Session, schedule_id: int) -> list[str]:
    return [row[0] for row in db.rows("SELECT job_id FROM sysjobschedules WHERE schedule_id = ?", schedule_id)]


def _read(db: Session, job: Row, setting: str, target: int) -> Columns | None:
    source = "sysschedules WHERE schedule_id = ?" if target else "sysjobs WHERE job_id = ?"
    row = db.row(f"SELECT {', '.join(_COLUMNS[setting])} FROM {source}", target or job["job_id"])
    return row and (row[0], row[1])
