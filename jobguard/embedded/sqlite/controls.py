"""What people do to jobs: pause, resume, run once and detach."""

from jobguard.embedded.sqlite.notices import deliver
from jobguard.embedded.sqlite.overrides import forget_lost_alerts, restore_settings
from jobguard.embedded.sqlite.requests import switch_queue
from jobguard.embedded.sqlite.session import Row, Session
from jobguard.embedded.sqlite.steps import remove_steps
from jobguard.model.errors import JobguardError
from jobguard.model.text import matches

_JOBS = "SELECT job_id, name, owner_sid, header FROM sysjobs LEFT JOIN jobguard_jobs USING (job_id)"


def pause(db: Session, job_name: str, reason: str = "", until_utc: str = "") -> None:
    if not reason.strip():
        raise JobguardError("A pause needs a @reason.")
    if until_utc <= db.now():
        raise JobguardError("The end of the pause has passed already.")
    _control(db, "pause", job_name, reason, {"paused_until": until_utc, "pause_reason": reason})


def resume(db: Session, job_name: str, reason: str | None = None) -> None:
    _control(db, "resume", job_name, reason, {"paused_until": None, "pause_reason": None, "resumed_at": db.now()})


def run_once(db: Session, job_name: str, reason: str | None = None) -> None:
    _control(db, "run_once", job_name, reason, {"run_once": True})


def detach(db: Session, job_name: str, reason: str | None = None) -> None:
    _control(db, "detach", job_name, reason, {})


def log_action(db: Session, action: str, job_name: str, reason: str | None = None, until: object = None) -> None:
    job = db.find_job(job_name=job_name)
    what = {"job_id": job["job_id"], "job_name": job["name"], "action": action, "paused_until": until}
    db.insert("jobguard_actions", what | {"reason": reason, "done_by": db.login, "done_at": db.now()})


def _control(db: Session, action: str, pattern: str, reason: str | None, columns: dict[str, object]) -> None:
    """One job's refusal stops no other."""
    errors = []
    for job in _selected(db, pattern, action):
        try:
            with db.transaction():
                _control_job(db, job, action, columns)
                log_action(db, action, job["name"], reason, columns.get("paused_until"))
        except JobguardError as error:
            errors.append(f"{job['name']}: {error}")
    if errors:
        raise JobguardError(" ".join(errors))


def _selected(db: Session, pattern: str, action: str) -> list[Row]:
    exact = db.rows(f"{_JOBS} WHERE name = ?", pattern)
    if named := exact or db.rows(f"{_JOBS} WHERE name = ? COLLATE NOCASE", pattern):
        db.find_job(named[0]["job_id"])
        found = [job for job in named if job["header"] is not None or action == "detach"]
    else:
        attached = db.rows(f"{_JOBS} WHERE header IS NOT NULL ORDER BY lower(name)")
        mine = [job for job in attached if db.may_act(job["owner_sid"])]
        found = [job for job in mine if matches(pattern.lower(), job["name"].lower())]
    if not found:
        raise JobguardError(f"No attached job that you may act for matches '{pattern}'. The wildcards are * and ?.")
    return found


def _control_job(db: Session, job: Row, action: str, columns: dict[str, object]) -> None:
    job_id = job["job_id"]
    if action in ("pause", "run_once") and not job["header"]:
        raise JobguardError("It has no header, so its starts cannot be skipped or let through.")
    if action != "detach":
        version = db.value("SELECT version FROM jobguard_jobs WHERE job_id = ?", job_id)
        db.update("jobguard_jobs", columns | {"version": version + 1}, job_id=job_id)
    if action in ("resume", "run_once"):
        restore_settings(db, job, "schedule_start")
    if action == "detach":
        remove_steps(db, job)
        forget_lost_alerts(db, job)
        restore_settings(db, job)
        switch_queue(db, job, on=True)
        db.update("jobguard_notices", {"lasting": 0}, lasting=1, job_id=job_id)
        for table in ("jobguard_methods", "jobguard_jobs"):
            db.change(f"DELETE FROM {table} WHERE job_id = ?", job_id)
        deliver(db, job_id)
