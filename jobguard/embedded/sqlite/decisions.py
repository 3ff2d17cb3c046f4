"""Writing decisions: `commit_decision` and `commit_decisions`."""

import json
import sqlite3
from datetime import timedelta
from typing import Any

from jobguard.embedded.sqlite import changes, requests
from jobguard.embedded.sqlite.notices import (
    add_given,
    add_notice,
    deliver,
    sweep_is_stale,
    tell_of_stale_sweep,
    told_today,
)
from jobguard.embedded.sqlite.runs import take_places
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.store.results import stamp, utc

Json = dict[str, Any]
_REPEATED = "SELECT 1 FROM jobguard_runs WHERE job_id = ? AND result IS NULL AND token = ?"
_GUARDED = """SELECT job_id, name, owner_sid, version, effect_error, schedule_id, incident_since, run_once,
    EXISTS (SELECT 1 FROM jobguard_notices WHERE job_id = j.job_id AND delivered_at IS NULL) AS has_notices
FROM sysjobs AS j JOIN jobguard_jobs USING (job_id) WHERE job_id = ?"""


def commit_decision(db: Session, job_id: str, version: int, state: str, history_seen: int, **rest: Any) -> RowSets:
    start, notify = rest.get("start"), rest.get("notify")
    with db.transaction():
        job = db.row(_GUARDED, job_id)
        if job is None or not db.may_act(job["owner_sid"]):
            db.find_job(job_id)
        is_current = job and job["version"] == version
        if is_current and ("places" not in rest or take_places(db, job_id, rest["places"])):
            _record_decision(db, job, state, history_seen, rest)
        elif not (job and db.rows(_REPEATED, job_id, rest.get("token"))):
            return [[{"job_id": job_id, "conflict": 1, "errors": None}]]

    failures = []
    for change in rest.get("changes", ()):
        try:
            changes.apply(db, job, version + 1, change)
        except (JobguardError, sqlite3.Error) as error:
            failures.append(str(error))
    errors = " ".join(failures) or None
    if errors != job["effect_error"] or (errors and not told_today(db, job_id, "effect_failed")):
        with db.transaction():
            db.update("jobguard_jobs", {"effect_error": errors}, job_id=job_id)
            if errors:
                body = f"A change to the job failed, and will be tried again. {errors}"
                add_notice(db, job_id, "effect_failed", body, notify)
    has_news = job["has_notices"] or rest.keys() & {"notices", "changes", "served_before"}
    if start and sweep_is_stale(db):
        has_news = True
        tell_of_stale_sweep(db, job_id)
    return [[{"job_id": job_id, "conflict": 0, "errors": errors}], deliver(db, job_id) if start and has_news else []]


def commit_decisions(db: Session, decisions: list[Json]) -> RowSets:
    committed = []
    for each in decisions:
        try:
            texts: Json = {name: json.dumps(each[name]) for name in ("state", "policies") if name in each}
            committed += [row | {"refused": False} for row in commit_decision(db, **each | texts)[0]]
        except (JobguardError, sqlite3.Error) as error:
            is_gone = not db.rows("SELECT 1 FROM sysjobs WHERE job_id = ?", each["job_id"])
            committed.append({"job_id": each["job_id"], "conflict": is_gone, "errors": str(error), "refused": True})
    return [committed]


def _record_decision(db: Session, job: Row, state: str, history_seen: int, rest: Json) -> None:
    job_id, start, notify = job["job_id"], rest.get("start"), rest.get("notify")
    db.change(
        "UPDATE jobguard_jobs SET version = version + 1, state = ?, history_seen = ?, notify = ?, "
        "policies = IFNULL(?, policies), last_name = ? WHERE job_id = ?",
        *(state, history_seen, notify, rest.get("policies"), job["name"], job_id),
    )
    if start:
        note_check(db, job, start["verdict"])
    for run in rest.get("finished", ()):
        _record_run(db, job_id, run, on_demand=job["schedule_id"] is not None)
    unseen = [
        run["started"] for run in rest.get("finished", ()) if run["result"] in ("cancelled", "stopped", "unknown")
    ]
    if unseen and job["schedule_id"] is not None:
        requests.tell_of_unseen_failures(db, job_id, min(unseen))
    if served_before := rest.get("served_before"):
        _close_served(db, job, served_before, notify)
    for body in rest.get("mended", ()):
        db.update("jobguard_notices", {"lasting": 0}, lasting=1, body=body)
    for notice in rest.get("notices", ()):
        add_given(db, job, notice)
    if start:
        _record_start(db, job_id, start | {"token": rest.get("token")}, rest.get("claims", ()))


def note_check(db: Session, job: Row, verdict: str) -> None:
    if verdict != "error" and (job["run_once"] or job["incident_since"]):
        db.update("jobguard_jobs", {"run_once": 0, "incident_since": None}, job_id=job["job_id"])
        db.update("jobguard_notices", {"lasting": 0}, lasting=1, job_id=job["job_id"], kind="guard_error")


def _record_run(db: Session, job_id: str, run: Json, on_demand: bool) -> None:
    run_id, ended, result = run["run_id"], run["ended"], run["result"]
    if run_id is None:
        if not db.rows("SELECT 1 FROM jobguard_runs WHERE job_id = ? AND started_at = ?", job_id, run["started"]):
            row = {"started_at": run["started"], "ended_at": ended, "result": result, "alerted": run["alerted"]}
            db.insert("jobguard_runs", row | {"job_id": job_id, "reason": run["reason"], "observed": run["observed"]})
        return
    db.change(
        "UPDATE jobguard_runs SET ended_at = ?1, result = ?2, alerted = ?3, objections = NULL, "
        "observed = COALESCE(observed || '; ' || ?4, observed, ?4) WHERE id = ?5 AND job_id = ?6",
        *(ended, result, run["alerted"], run["observed"], run_id, job_id),
    )
    if on_demand:
        settle_claims(db, job_id, run_id, result, ended)


def settle_claims(db: Session, job_id: str, run_id: int, result: str, ended: str) -> None:
    if result == "guard_error":
        db.change(
            "UPDATE jobguard_requests SET status = 'pending', uncounted_attempts = uncounted_attempts + 1, "
            "run_id = NULL WHERE job_id = ? AND finished_at IS NULL AND run_id = ?",
            *(job_id, run_id),
        )
    else:
        for request in db.rows(f"{requests.RUNNING} AND run_id = ?", job_id, run_id):
            retry = stamp(utc(ended) + timedelta(seconds=request["retry_seconds"] or 0))
            requests.end_attempt(
                db, request, result == "succeeded", f"The result of the run was: {result}.", ended, retry
            )


def _close_served(db: Session, job: Row, before: str, notify: str | None) -> None:
    closed = db.change(
        "UPDATE jobguard_requests SET status = 'done', finished_at = ?, output = ? "
        "WHERE job_id = ? AND finished_at IS NULL AND status = 'pending' AND attempts = 0 "
        "AND MAX(submitted_at, IFNULL(not_before, '')) < ?",
        *(db.now(), "Served by the job's own steps, before its policy was enforced.", job["job_id"], before),
    )
    if closed:
        body = (
            "The on_demand policy is now enforced. Requests from before the job's last successful run are marked "
            f"done and not run again: {closed}. `jobguard requests` lists them, and `jobguard retry ID` runs one "
            "after all."
        )
        add_notice(db, job["job_id"], "served", body, notify)


def _record_start(db: Session, job_id: str, start: Json, claims: list[Json]) -> None:
    worked = {"run": True, "error": False}.get(start["verdict"])
    started_at = start.pop("started")
    run_id = db.insert("jobguard_runs", start | {"job_id": job_id, "started_at": started_at, "worked": worked})
    claim_for_run(db, job_id, run_id, claims)


def claim_for_run(db: Session, job_id: str, run_id: int, claims: list[Json]) -> None:
    for claim in claims if claims and db.is_running(job_id) else ():
        requests.claim(db, job_id, claim["method"], claim["attempts"], claim["retry_seconds"], run_id=run_id)
