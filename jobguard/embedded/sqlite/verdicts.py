"""The header's second step: `verdict` and `record_guard_error`."""

import re
from contextlib import suppress

from jobguard.embedded.sqlite.identity import adopt
from jobguard.embedded.sqlite.notices import add_notice, deliver, told_today
from jobguard.embedded.sqlite.overrides import noted_alerts, recover_alerts, restore_settings
from jobguard.embedded.sqlite.session import Row, Session
from jobguard.model.decision import PAUSE
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, VERDICT
from jobguard.model.times import from_msdb, past_instant
from jobguard.store.results import stamp

_GUARD = """
SELECT g.*, CASE
    WHEN delete_level IN (1, 3) THEN 0
    WHEN newer_pause_until > ?2 THEN 1
    WHEN run_once AND run_once_until > ?2 THEN 0
    ELSE IFNULL(paused_until > ?2, 0)
END AS paused
FROM jobguard_jobs AS g JOIN sysjobs USING (job_id) WHERE job_id = ?1"""


def verdict(db: Session, job_id: str, run_date: int, run_time: int) -> None:
    job = db.find_job(job_id)
    run = db.row(
        "SELECT id, verdict, reason FROM jobguard_runs INDEXED BY ix_runs_open "
        "WHERE job_id = ? AND result IS NULL AND run_date = ? AND run_time = ? ORDER BY id DESC",
        *(job_id, run_date, run_time),
    )
    consume = "UPDATE jobguard_runs SET worked = 0 WHERE id = ? AND verdict = 'skip' AND worked IS NULL"
    if run and db.change(consume, run["id"]):
        return
    step = db.row(
        "SELECT step_name, message FROM sysjobhistory WHERE job_id = ? ORDER BY instance_id DESC LIMIT 1", job_id
    )
    reason = f"The check gave no verdict. See the output of the step '{CHECK}'."
    if run and run["verdict"] == "error":
        reason = run["reason"]
    elif step and step["step_name"] == CHECK:
        reason = step["message"]
    with db.transaction():
        adopt(db, job_id)
        started = stamp(past_instant(from_msdb(run_date, run_time), db.zone, db.clock()))
        key = {"job_id": job_id, "started_at": started, "run_date": run_date, "run_time": run_time}
        paused, body = _record_guard_error(db, job, run["id"] if run else db.insert("jobguard_runs", key), reason)
    lift_overrides(db, job)
    deliver(db, job_id)
    if not paused:
        raise JobguardError(body)


def lift_overrides(db: Session, job: Row) -> None:
    """Those that must not outlast the check or the sweep that would end them."""
    for setting in ("schedule_start", "email", "page"):
        with suppress(JobguardError), db.transaction():
            restore_settings(db, job, setting)
            if setting in noted_alerts(db, job["job_id"]):
                recover_alerts(db, job["job_id"])


def _record_guard_error(db: Session, job: Row, run_id: int, reason: str) -> tuple[bool, str]:
    """Returns whether a pause makes the start a skip, and the text of the notice."""
    job_id = job["job_id"]
    guard = db.row(_GUARD, job_id, db.now())
    if guard is None:
        raise JobguardError("This job is not attached. Run `jobguard attach` on it.")
    route = db.value("SELECT on_fail_action FROM sysjobsteps WHERE job_id = ? AND step_name = ?", job_id, VERDICT)
    goes_on, again = route in (3, 4), guard["incident_since"] is not None
    works = goes_on and not guard["paused"]
    incident = {"incident_since": guard["incident_since"] or db.now(), "run_once": guard["run_once"] and not works}
    db.update("jobguard_jobs", incident | {"version": guard["version"] + 1}, job_id=job_id)
    db.update("jobguard_runs", {"verdict": "error", "worked": works, "reason": reason}, id=run_id)

    cause = re.sub("0x[0-9A-F]{32}", "in question", reason.replace(f"'{job['name']}'", "in question"), count=1)
    body = (
        "The guard is broken, so until it is fixed the job "
        f"{'runs unchecked' if goes_on else 'fails without doing its work'}, unless it is paused. {cause} "
        "Other jobs that meet this fault are not mailed one by one: msdb.jobguard.status lists them."
    )
    if not (again and told_today(db, job_id, "guard_error")):
        add_notice(db, job_id, "guard_error", body, guard["notify"], shared=True, again=again)
    if guard["paused"]:
        skip = {
            "verdict": "skip",
            "policy": PAUSE,
            "reason": guard["pause_reason"],
            "skip_until": guard["paused_until"],
        }
        db.update("jobguard_runs", skip, id=run_id)
    return guard["paused"], body
