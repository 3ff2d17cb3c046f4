"""What people do to jobs: pause, resume, run once and detach."""

from jobguard.embedded.sqlite.identity import adopt
from jobguard.embedded.sqlite.notices import deliver
from jobguard.embedded.sqlite.overrides import forget_lost_alerts, restore_settings
from jobguard.embedded.sqlite.requests import switch_queue
from jobguard.embedded.sqlite.session import Row, Session
from jobguard.embedded.sqlite.steps import remove_steps
from jobguard.model.errors import JobguardError
from jobguard.model.inspection import checks_in_sql
from jobguard.model.job import SWEEP_JOB
from jobguard.model.text import matches

_JOBS = """SELECT job_id, name, owner_sid, job_id IN (
    SELECT job_id FROM jobguard_jobs UNION SELECT job_id FROM jobguard_successors
    UNION SELECT job_id FROM sysjobsteps WHERE step_name IN ('jobguard check', 'jobguard verdict', 'jobguard drain')
) AS is_guarded FROM sysjobs ORDER BY lower(name)"""
_PROTECTED = "SELECT 1 FROM jobguard_jobs, json_each(policies) WHERE job_id = ? AND json_extract(value, '$.protects')"
_CHANGES = {
    "pause": """paused_at = CASE WHEN paused_until > :now AND paused_at < :now THEN paused_at ELSE :now END,
        paused_until = MAX(IFNULL(paused_until, ''), :until),
        pause_reason = CASE WHEN paused_until > :until THEN pause_reason ELSE :reason END,
        named_until = CASE WHEN NOT :named OR named_until > :until THEN named_until ELSE :until END,
        named_reason = CASE WHEN NOT :named OR named_until > :until THEN named_reason ELSE :reason END,
        newer_pause_until = MAX(IFNULL(newer_pause_until, ''), :until)""",
    "resume": """resumed_at = :now, paused_until = named_until, pause_reason = named_reason,
        pause_ended_at = CASE WHEN paused_until > :now THEN :now ELSE IFNULL(paused_until, pause_ended_at) END,
        newer_pause_until = CASE WHEN newer_pause_until >= named_until THEN named_until END""",
    "run_once": "run_once = 1, run_once_until = :tomorrow, newer_pause_until = NULL",
}


def pause(db: Session, job_name: str, reason: str = "", until_utc: str = "", by_name: bool = True) -> None:
    if not reason.strip():
        raise JobguardError("A pause needs a @reason.")
    if until_utc <= db.now():
        raise JobguardError("The end of the pause has passed already.")
    _control(db, "pause", job_name, reason, until_utc, by_name)


def resume(db: Session, job_name: str, reason: str | None = None, by_name: bool = True) -> None:
    _control(db, "resume", job_name, reason, None, by_name)


def run_once(db: Session, job_name: str, reason: str | None = None) -> None:
    _control(db, "run_once", job_name, reason)


def detach(db: Session, job_name: str, reason: str | None = None) -> None:
    _control(db, "detach", job_name, reason)


def log_action(db: Session, action: str, job_name: str, reason: str | None = None, until: object = None) -> None:
    job = db.find_job(job_name=job_name)
    what = {"job_id": job["job_id"], "job_name": job["name"], "action": action, "paused_until": until}
    db.insert("jobguard_actions", what | {"reason": reason, "done_by": db.login, "done_at": db.now()})


def _control(
    db: Session, action: str, pattern: str, reason: str | None, until: str | None = None, by_name: bool = True
) -> None:
    """One job's refusal stops no other."""
    errors = []
    for job in _selected(db, pattern, action):
        try:
            with db.transaction():
                fault = _control_job(db, job, action, reason, until, by_name and job["name"].lower() == pattern.lower())
        except JobguardError as error:
            fault = str(error)
        errors += [f"{job['name']}: {fault}"] if fault else []
    if errors:
        raise JobguardError(" ".join(errors))


def _selected(db: Session, pattern: str, action: str) -> list[Row]:
    named = "SELECT job_id FROM sysjobs WHERE name = ?"
    if job_id := db.value(named, pattern) or db.value(f"{named} COLLATE NOCASE", pattern):
        return [db.find_job(job_id)]
    found = [
        job
        for job in db.rows(_JOBS)
        if job["is_guarded"] or (action == "pause" and job["name"] != SWEEP_JOB)
        if db.may_act(job["owner_sid"]) and matches(pattern.lower(), job["name"].lower())
    ]
    if not found:
        raise JobguardError(f"No attached job that you may act for matches '{pattern}'. The wildcards are * and ?.")
    return found


def _control_job(db: Session, job: Row, action: str, reason: str | None, until: str | None, named: bool) -> str | None:
    """Returns why that will not have the effect that the caller wants."""
    job_id = job["job_id"]
    adopt(db, job_id)
    header = db.value("SELECT header FROM jobguard_jobs WHERE job_id = ?", job_id)
    if action == "pause" and not named and db.rows(_PROTECTED, job_id):
        return None
    if header is None and action != "detach":
        return "It is not attached. Run `jobguard attach` on it."
    if not header and action in ("pause", "run_once"):
        return "It has no header, so its starts cannot be skipped or let through."
    if action == "resume":
        forget = "UPDATE jobguard_jobs SET named_until = NULL, named_reason = NULL"
        db.change(f"{forget} WHERE job_id = ? AND (? OR named_until <= ?)", job_id, named, db.now())
    if action == "detach":
        _detach(db, job)
    else:
        values = {"job_id": job_id, "now": db.now(), "tomorrow": db.now(86400), "until": until}
        sql = f"UPDATE jobguard_jobs SET version = version + 1, {_CHANGES[action]} WHERE job_id = :job_id"
        db.execute(sql, values | {"reason": reason, "named": named})
    if action in ("resume", "run_once"):
        restore_settings(db, job, "schedule_start")
    log_action(db, action, job["name"], reason, until)
    if action == "pause" and not _starts_at_its_check(db, job_id):
        return "It does not start at the jobguard check step, so the pause has no effect until that is fixed."
    return None


def _starts_at_its_check(db: Session, job_id: str) -> bool:
    start = db.value("SELECT start_step_id FROM sysjobs WHERE job_id = ?", job_id)
    return checks_in_sql([step for step in db.steps(job_id) if step.step_id == start]) is not None


def _detach(db: Session, job: Row) -> None:
    job_id = job["job_id"]
    remove_steps(db, job)
    forget_lost_alerts(db, job)
    restore_settings(db, job)
    switch_queue(db, job, on=True)
    db.update("jobguard_notices", {"lasting": 0}, lasting=1, job_id=job_id)
    for table in ("jobguard_places", "jobguard_methods", "jobguard_jobs"):
        db.change(f"DELETE FROM {table} WHERE job_id = ?", job_id)
    db.change("REPLACE INTO jobguard_unattached VALUES (?, ?, 1, NULL)", job_id, job["name"])
    deliver(db, job_id)
