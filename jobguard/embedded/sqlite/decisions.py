"""Writing a decision and consuming a skip: `commit_decision` and `verdict`."""

import sqlite3
from contextlib import suppress
from datetime import timedelta
from typing import Any

from jobguard.embedded.sqlite import changes, requests
from jobguard.embedded.sqlite.notices import add_notice, deliver
from jobguard.embedded.sqlite.overrides import restore_settings
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, VERDICT
from jobguard.model.times import from_msdb, past_instant
from jobguard.store.results import stamp, utc

Json = dict[str, Any]
_REPEATED = "SELECT 1 FROM jobguard_runs WHERE job_id = ? AND result IS NULL AND token = ?"
_GUARDED = """SELECT job_id, name, owner_sid, version, effect_error, schedule_id,
    EXISTS (SELECT 1 FROM jobguard_notices WHERE job_id = j.job_id AND delivered_at IS NULL) AS has_notices
FROM sysjobs AS j JOIN jobguard_jobs USING (job_id) WHERE job_id = ?"""


def commit_decision(db: Session, job_id: str, version: int, state: str, history_seen: int, **rest: Any) -> RowSets:
    start, notify = rest.get("start"), rest.get("notify")
    with db.transaction():
        job = db.row(_GUARDED, job_id)
        if job is None or not db.may_act(job["owner_sid"]):
            db.find_job(job_id)
        if job and job["version"] == version:
            _record_decision(db, job, state, history_seen, rest)
        elif not (job and db.rows(_REPEATED, job_id, rest.get("token"))):
            return [[{"conflict": 1}]]

    failures = []
    for change in rest.get("changes", ()):
        try:
            changes.apply(db, job, version + 1, change)
        except (JobguardError, sqlite3.Error) as error:
            failures.append(str(error))
    errors = " ".join(failures) or None
    if errors != job["effect_error"]:
        with db.transaction():
            db.update("jobguard_jobs", {"effect_error": errors}, job_id=job_id)
            if errors:
                body = f"A change to the job failed, and will be tried again. {errors}"
                add_notice(db, job, {"kind": "effect_failed", "body": body, "recipient": notify})
    has_news = job["has_notices"] or rest.keys() & {"notices", "changes", "served_before"}
    return [[{"conflict": 0, "errors": errors}], deliver(db, job_id) if start and has_news else []]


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
    route = db.value("SELECT on_fail_action FROM sysjobsteps WHERE job_id = ? AND step_name = ?", job_id, VERDICT)
    works = route in (3, 4)
    consequence = "runs unchecked" if works else "fails without doing its work"
    body = f"The guard is broken, so until it is fixed the job {consequence}. {reason}"
    with db.transaction():
        guard = db.row("SELECT * FROM jobguard_jobs WHERE job_id = ?", job_id)
        if guard is None:
            raise JobguardError("This job has jobguard's steps but is not attached. Run `jobguard attach` on it.")
        incident = {"incident_since": guard["incident_since"] or db.now(), "run_once": guard["run_once"] and not works}
        db.update("jobguard_jobs", incident | {"version": guard["version"] + 1}, job_id=job_id)
        error = {"verdict": "error", "worked": works, "reason": reason}
        if not (run and db.update("jobguard_runs", error, id=run["id"])):
            started = stamp(past_instant(from_msdb(run_date, run_time), db.zone, db.clock()))
            key = {"job_id": job_id, "started_at": started, "run_date": run_date, "run_time": run_time}
            db.insert("jobguard_runs", key | error)
        if not guard["incident_since"]:
            add_notice(db, job, {"kind": "guard_error", "body": body, "recipient": guard["notify"]})
    with suppress(JobguardError), db.transaction():
        restore_settings(db, job, "schedule_start")
    deliver(db, job_id)
    raise JobguardError(body)


def _record_decision(db: Session, job: Row, state: str, history_seen: int, rest: Json) -> None:
    job_id, start, notify = job["job_id"], rest.get("start"), rest.get("notify")
    checked = start is not None and start["verdict"] != "error"
    db.change(
        "UPDATE jobguard_jobs SET version = version + 1, state = ?1, history_seen = ?2, notify = ?3, "
        "policies = IFNULL(?4, policies), run_once = run_once AND NOT ?5, "
        "incident_since = CASE WHEN NOT ?5 THEN incident_since END WHERE job_id = ?6",
        *(state, history_seen, notify, rest.get("policies"), checked, job_id),
    )
    for run in rest.get("finished", ()):
        _record_run(db, job_id, run, on_demand=job["schedule_id"] is not None)
    if served_before := rest.get("served_before"):
        _close_served(db, job, served_before, notify)
    for body in rest.get("mended", ()):
        db.update("jobguard_notices", {"lasting": 0}, lasting=1, body=body)
    for notice in rest.get("notices", ()):
        add_notice(db, job, notice)
    if start:
        _record_start(db, job_id, start | {"token": rest.get("token")}, rest.get("claims", ()))


def _record_run(db: Session, job_id: str, run: Json, on_demand: bool) -> None:
    run_id, ended, result = run["run_id"], run["ended"], run["result"]
    if run_id is None:
        if not db.rows("SELECT 1 FROM jobguard_runs WHERE job_id = ? AND started_at = ?", job_id, run["started"]):
            row = {"started_at": run["started"], "ended_at": ended, "result": result, "alerted": run["alerted"]}
            db.insert("jobguard_runs", row | {"job_id": job_id})
        return
    db.change(
        "UPDATE jobguard_runs SET ended_at = ?, result = ?, alerted = ? WHERE id = ? AND job_id = ?",
        *(ended, result, run["alerted"], run_id, job_id),
    )
    if on_demand and result == "guard_error":
        db.change(
            "UPDATE jobguard_requests SET status = 'pending', uncounted_attempts = uncounted_attempts + 1, "
            "run_id = NULL WHERE job_id = ? AND finished_at IS NULL AND run_id = ?",
            *(job_id, run_id),
        )
    elif on_demand:
        for request in db.rows(f"{requests.RUNNING} AND run_id = ?", job_id, run_id):
            retry = stamp(utc(ended) + timedelta(seconds=request["retry_seconds"] or 0))
            requests.end_attempt(
                db, request, result == "succeeded", f"The result of the run was: {result}.", ended, retry
            )


def _close_served(db: Session, job: Row, before: str, notify: str | None) -> None:
    closed = db.change(
        "UPDATE jobguard_requests SET status = 'done', finished_at = ?, output = ? "
        "WHERE job_id = ? AND finished_at IS NULL AND status = 'pending' AND attempts = 0 AND submitted_at < ?",
        *(db.now(), "Served by the job's own steps, before its policy was enforced.", job["job_id"], before),
    )
    if closed:
        body = (
            "The on_demand policy is now enforced. Requests from before the job's last successful run are marked "
            f"done and not run again: {closed}. `jobguard requests` lists them, and `jobguard retry ID` runs one "
            "after all."
        )
        add_notice(db, job, {"kind": "served", "body": body, "recipient": notify})


def _record_start(db: Session, job_id: str, start: Json, claims: list[Json]) -> None:
    worked = {"run": True, "error": False}.get(start["verdict"])
    started_at = start.pop("started")
    run_id = db.insert("jobguard_runs", start | {"job_id": job_id, "started_at": started_at, "worked": worked})
    for claim in claims if claims and db.is_running(job_id) else ():
        requests.claim(db, job_id, claim["method"], claim["attempts"], claim["retry_seconds"], run_id=run_id)
