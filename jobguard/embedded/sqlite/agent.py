"""Agent's own procedures, with the rules that SQL Server's enforce. Refusals carry its error numbers."""

import uuid
from typing import Any

from jobguard.embedded.sqlite.session import Row, Session
from jobguard.model.errors import JobguardError
from jobguard.model.job import GO_TO, QUIT_FAILURE, QUIT_SUCCESS
from jobguard.model.times import from_msdb

_ROUTES = {"on_success": QUIT_SUCCESS, "on_fail": QUIT_FAILURE}
_NEW_SCHEDULE = {
    "enabled": 1, "freq_type": 1, "freq_interval": 0, "freq_subday_type": 0, "freq_subday_interval": 0,
    "freq_relative_interval": 0, "freq_recurrence_factor": 0, "active_end_date": 99991231,
    "active_start_time": 0, "active_end_time": 235959,
}  # fmt: skip


def sp_add_operator(db: Session, name: str, email_address: str | None = None) -> None:
    db.require_sysadmin("Adding an operator")
    db.insert("sysoperators", {"name": name, "email_address": email_address})


def sp_delete_operator(db: Session, name: str) -> None:
    db.require_sysadmin("Deleting an operator")
    operator = db.value("DELETE FROM sysoperators WHERE name = ? RETURNING id", name)
    for way in ("email", "page", "netsend"):
        column = f"notify_{way}_operator_id"
        db.update("sysjobs", {column: 0, f"notify_level_{way}": 0}, **{column: operator})


def sp_add_category(db: Session, name: str) -> None:
    db.require_sysadmin("Adding a category")
    db.insert("syscategories", {"name": name})


def sp_update_alert(db: Session, name: str, job_name: str) -> None:
    db.update("sysalerts", {"job_id": _own_job(db, None, job_name)["job_id"]}, name=name)


def sp_add_job(db: Session, job_name: str, owner_login_name: str | None = None, **settings: Any) -> None:
    owner = owner_login_name or db.login
    _require(db.is_owner(owner), 14242, "Only a sysadmin can give a job to another login")
    _require(db.has("login", owner, owner) or db.is_sysadmin(owner), 14234, f"There is no login '{owner}'")
    _require(not db.rows("SELECT 1 FROM sysjobs WHERE name = ?", job_name), 14261, f"The job '{job_name}' exists")
    job_id = str(uuid.uuid4()).upper()
    db.insert("sysjobs", {"job_id": job_id, "name": job_name, "owner_sid": owner, "date_created": db.getdate()})
    sp_update_job(db, job_id, **settings)


def sp_add_jobserver(db: Session, job_name: str) -> None:
    db.insert("sysjobservers", {"job_id": _own_job(db, None, job_name)["job_id"]})


def sp_update_job(db: Session, job_id: str | None = None, job_name: str | None = None, **settings: Any) -> None:
    job = _own_job(db, job_id, job_name)
    if name := settings.pop("new_name", None):
        settings["name"] = name
    if owner := settings.pop("owner_login_name", None):
        db.require_sysadmin("Giving a job to another login")
        settings["owner_sid"] = owner
    if settings.get("description") == "":
        settings["description"] = None
    if category := settings.pop("category_name", None):
        settings["category_id"] = db.value("SELECT category_id FROM syscategories WHERE name = ?", category)
        _require(settings["category_id"] is not None, 14234, f"There is no category '{category}'")
    for way in ("email", "page", "netsend"):
        level_column, id_column = f"notify_level_{way}", f"notify_{way}_operator_id"
        level, operator = settings.get(level_column, job[level_column]), job[id_column]
        if (name := settings.pop(f"notify_{way}_operator_name", None)) is not None:
            operator = name and db.value("SELECT id FROM sysoperators WHERE name = ?", name)
            _require(operator is not None, 14234, f"There is no operator '{name}'")
        _require(not operator or level in (1, 2, 3), 14266, f"@{level_column} must be 1, 2 or 3")
        settings |= {level_column: level if operator else 0, id_column: operator or 0}
    if "start_step_id" in settings:
        _require(1 <= settings["start_step_id"] <= _last_step(db, job) + 1, 14266, "@start_step_id is out of range")
    _modified(db, job, **settings)


def sp_delete_job(db: Session, job_id: str | None = None, job_name: str | None = None) -> None:
    job_id = _own_job(db, job_id, job_name)["job_id"]
    _require(not db.rows("SELECT 1 FROM sysmaintplan_subplans WHERE job_id = ?", job_id), 547, "A plan has the job")
    schedules = db.rows("DELETE FROM sysjobschedules WHERE job_id = ? RETURNING schedule_id", job_id)
    for (schedule,) in schedules:
        if not db.rows("SELECT 1 FROM sysjobschedules WHERE schedule_id = ?", schedule):
            db.change("DELETE FROM sysschedules WHERE schedule_id = ?", schedule)
    for table in ("sysjobs", "sysjobsteps", "sysjobservers", "sysjobhistory", "sysjobactivity"):
        db.change(f"DELETE FROM {table} WHERE job_id = ?", job_id)
    db.update("sysalerts", {"job_id": None}, job_id=job_id)


def sp_start_job(db: Session, job_id: str | None = None, job_name: str | None = None) -> None:
    job_id = _own_job(db, job_id, job_name)["job_id"]
    _require(not db.is_running(job_id), 22022, "The job is already running")
    db.change(
        "REPLACE INTO sysjobactivity SELECT ?, MAX(session_id), ?, NULL, NULL FROM syssessions", job_id, db.getdate()
    )


def sp_stop_job(db: Session, job_id: str | None = None, job_name: str | None = None) -> None:
    job_id = _own_job(db, job_id, job_name)["job_id"]
    _require(db.is_running(job_id), 22022, "The job is not running")
    db.insert("stop_requests", {"job_id": job_id})


def sp_add_jobstep(db: Session, job_id: str | None = None, job_name: str | None = None, **step: Any) -> None:
    job = _own_job(db, job_id, job_name)
    job_id, last = job["job_id"], _last_step(db, job)
    at = step.setdefault("step_id", last + 1)
    _require(1 <= at <= last + 1, 14266, "@step_id is out of range")
    taken = db.rows("SELECT 1 FROM sysjobsteps WHERE job_id = ? AND step_name = ?", job_id, step["step_name"])
    _require(not taken, 14261, f"The step '{step['step_name']}' exists")
    _verify_step(db, job, step)
    renumbered = ("on_success_step_id", "on_fail_step_id") if db.renumbers_jumps and at <= last else ()
    for column in ("step_id", *renumbered):
        db.change(f"UPDATE sysjobsteps SET {column} = {column} + 1 WHERE job_id = ? AND {column} >= ?", job_id, at)
    db.insert("sysjobsteps", step | {"job_id": job_id})
    _modified(db, job)


def sp_update_jobstep(
    db: Session, step_id: int, job_id: str | None = None, job_name: str | None = None, **step: Any
) -> None:
    job = _own_job(db, job_id, job_name)
    old = db.row("SELECT * FROM sysjobsteps WHERE job_id = ? AND step_id = ?", job["job_id"], step_id)
    _require(old is not None, 14262, f"There is no step {step_id}")
    step.setdefault("additional_parameters", None)
    _verify_step(db, job, dict(old) | step)
    db.update("sysjobsteps", step, job_id=job["job_id"], step_id=step_id)
    _modified(db, job)


def sp_delete_jobstep(db: Session, step_id: int, job_id: str | None = None, job_name: str | None = None) -> None:
    job = _own_job(db, job_id, job_name)
    job_id = job["job_id"]
    deleted = db.change("DELETE FROM sysjobsteps WHERE job_id = ? AND ? IN (0, step_id)", job_id, step_id)
    _require(bool(deleted), 14266, "@step_id is out of range")
    for column in ("step_id", "on_success_step_id", "on_fail_step_id"):
        db.change(f"UPDATE sysjobsteps SET {column} = {column} - 1 WHERE job_id = ? AND {column} > ?", job_id, step_id)
    for route, action in _ROUTES.items():
        reset = {f"{route}_action": action, f"{route}_step_id": 0}
        db.update("sysjobsteps", reset, job_id=job_id, **{f"{route}_step_id": step_id})
    _modified(db, job)


def sp_add_jobschedule(db: Session, job_name: str, **schedule: Any) -> None:
    job = _own_job(db, None, job_name)
    today = int(db.getdate()[:10].replace("-", ""))
    schedule = _verified_schedule(_NEW_SCHEDULE | {"active_start_date": today} | schedule)
    sp_attach_schedule(db, job_name, db.insert("sysschedules", schedule | {"owner_sid": job["owner_sid"]}))


def sp_attach_schedule(db: Session, job_name: str, schedule_id: int) -> None:
    job = _own_job(db, None, job_name)
    db.change("REPLACE INTO sysjobschedules VALUES (?, ?)", job["job_id"], schedule_id)
    _modified(db, job)


def sp_update_schedule(db: Session, schedule_id: int, **settings: Any) -> None:
    old = db.row("SELECT * FROM sysschedules WHERE schedule_id = ?", schedule_id)
    _require(old is not None, 14262, f"There is no schedule {schedule_id}")
    _require(db.is_owner(old["owner_sid"]), 14394, "Only the owner of a schedule or a sysadmin can change it")
    schedule = _verified_schedule(dict(old) | settings | {"version_number": old["version_number"] + 1})
    db.update("sysschedules", schedule, schedule_id=schedule_id)


def sp_notify_operator(db: Session, name: str, subject: str, body: str) -> None:
    operator = db.row("SELECT * FROM sysoperators WHERE name = ?", name)
    _require(operator is not None, 14262, f"There is no operator '{name}'")
    _require(operator["enabled"], 14601, f"The operator '{name}' is disabled")
    _require(operator["email_address"], 14602, f"The operator '{name}' has no e-mail address")
    _require(bool(db.rows("SELECT 1 FROM sysmail_profile")), 14636, "No mail profile is configured")
    db.insert("sent_mail", {"recipient": operator["name"], "subject": subject, "body": body})


def _require(holds: bool, number: int, text: str) -> None:
    if not holds:
        raise JobguardError(f"{text} (Agent error {number}).")


def _own_job(db: Session, job_id: str | None, job_name: str | None) -> Row:
    job = db.row("SELECT * FROM sysjobs WHERE job_id = ? OR name = ?", job_id, job_name)
    _require(job is not None, 14262, f"There is no job '{job_id or job_name}'")
    _require(db.is_owner(job["owner_sid"]), 14525, "Only a sysadmin can change another login's job")
    return job


def _modified(db: Session, job: Row, **settings: object) -> None:
    changes = settings | {"version_number": job["version_number"] + 1, "date_modified": db.getdate()}
    db.update("sysjobs", changes, job_id=job["job_id"])


def _last_step(db: Session, job: Row) -> int:
    return int(db.value("SELECT COUNT(*) FROM sysjobsteps WHERE job_id = ?", job["job_id"]))


def _verify_step(db: Session, job: Row, step: dict[str, Any]) -> None:
    for route, default in _ROUTES.items():
        action, target = step.get(f"{route}_action", default), step.get(f"{route}_step_id", 0)
        _require(action in (1, 2, 3, 4), 14266, f"@{route}_action must be 1 to 4")
        is_another_step = target >= 1 and target != step["step_id"]
        _require(action != GO_TO or is_another_step, 14235, f"@{route}_step_id is not a valid step")
    _require(not step.get("output_file_name") or db.is_sysadmin(), 14582, "Only a sysadmin can name an output file")
    if proxy := step.get("proxy_name"):
        owner = job["owner_sid"]
        _require(step.get("subsystem", "TSQL") != "TSQL", 14517, "A T-SQL step cannot have a proxy")
        allowed = db.has("cmdexec", proxy, "CmdExec") and (db.is_sysadmin(owner) or db.has("proxy_user", owner, proxy))
        _require(allowed, 14516, f"The proxy '{proxy}' is not allowed for this subsystem and for {owner}")


def _verified_schedule(schedule: dict[str, Any]) -> dict[str, Any]:
    kind, subday = schedule["freq_type"], schedule["freq_subday_type"]
    schedule["active_end_time"] = schedule["active_end_time"] or 235959
    for edge in ("start", "end"):
        try:
            valid = from_msdb(schedule[f"active_{edge}_date"], schedule[f"active_{edge}_time"]).year >= 1990
        except ValueError:
            valid = False
        _require(valid, 14266, f"The schedule's {edge} is not a date and time")
    _require(kind in (1, 4, 8, 16, 32, 64, 128), 14266, "@freq_type is not valid")
    _require(schedule["active_start_date"] <= schedule["active_end_date"], 14288, "The schedule ends before it starts")
    if kind in (4, 8, 16, 32):
        _require(schedule["freq_interval"] >= 1, 14278, "@freq_interval must be at least 1")
        _require(
            kind == 4 or schedule["freq_recurrence_factor"] >= 1, 14278, "@freq_recurrence_factor must be at least 1"
        )
    if kind in (4, 8, 16, 32) and subday in (2, 4, 8):
        _require(
            schedule["freq_subday_interval"] >= (10 if subday == 2 else 1), 14278, "The schedule repeats too often"
        )
        _require(schedule["active_start_time"] != schedule["active_end_time"], 14278, "The schedule starts as it ends")
    return schedule
