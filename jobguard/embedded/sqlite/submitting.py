"""The procedures that a submitter calls."""

import json
from contextlib import suppress
from datetime import timedelta
from typing import Any

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.notices import wake_for
from jobguard.embedded.sqlite.requests import switch_queue
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.store.parameters import BATCH_LOG, LONGEST_PARAMETERS

_JOIN_PENDING = """
UPDATE jobguard_requests SET priority = MAX(priority, :priority), not_before = MIN(not_before, :not_before)
WHERE id = (
    SELECT MIN(id) FROM jobguard_requests WHERE coalesce_name = :coalesce_name AND finished_at IS NULL
        AND status = 'pending' AND method = :method AND submitted_by = :submitted_by
) RETURNING id"""
_LOG = f"""
SELECT r.id, j.name AS job, method, status, attempts, parameters, request_key, submitted_by, submitted_at, started_at,
    finished_at, priority, IFNULL(not_before, due_since) AS not_before, coalesce_name, progress,
    substr(result, 2, length(result) - 2) AS result, r.job_id, run_id, token,
    ?1 OR owner_sid IN (SELECT value FROM json_each(?3)) AS may_act,
    CASE WHEN ?1 OR owner_sid IN (SELECT value FROM json_each(?3)) OR IFNULL(output, '') NOT LIKE '{BATCH_LOG}%'
        THEN output ELSE 'It ran in a batch, whose log only the job''s owner can read.' END AS output
FROM jobguard_requests AS r LEFT JOIN sysjobs AS j USING (job_id)
LEFT JOIN jobguard_reports ON request_id = r.id AND attempt = attempts
WHERE (may_act OR submitted_by = ?2) AND r.id >= ?4"""


def submit(
    db: Session, method: str, parameters: str = "{}", key: str | None = None, coalesce: str | None = None, **timing: Any
) -> RowSets:
    if len(parameters) > LONGEST_PARAMETERS:
        raise JobguardError(f"The parameters for '{method}' are longer than {LONGEST_PARAMETERS:,} characters.")
    if not db.value("SELECT CASE WHEN json_valid(?1) THEN json_type(?1) = 'object' END", parameters):
        raise JobguardError(f"The parameters for '{method}' are not a JSON object.")
    if key and len(key) > 200:
        raise JobguardError(f"The key for '{method}' is longer than 200 characters.")
    if coalesce and len(coalesce) > 200:
        raise JobguardError(f"The coalesce name for '{method}' is longer than 200 characters.")
    key, coalesce = (each if each and each.strip(" ") else None for each in (key, coalesce))
    if key is not None and coalesce is not None:
        raise JobguardError("A request has a key or a coalesce name, not both.")
    alone = not db.connection.in_transaction
    with db.transaction():
        job = _find_method(db, method)
        row = _new_row(db, job, **timing) | {"parameters": parameters, "request_key": key, "coalesce_name": coalesce}
        earlier = db.value("SELECT id FROM jobguard_requests WHERE method = ? AND request_key = ?", job["method"], key)
        if coalesce is not None:
            earlier = next((each["id"] for each in db.execute(_JOIN_PENDING, row).fetchall()), None)
        request_id = earlier or db.insert("jobguard_requests", row)
        if alone and (row["not_before"] or "") <= wake_for(db):
            _wake(db, job, start_now=False)
    return [[{"request_id": request_id, "is_new": earlier is None}]]


def submit_many(db: Session, method: str, parameters: str, report: bool, **timing: Any) -> RowSets:
    alone = not db.connection.in_transaction
    with db.transaction():
        job = _find_method(db, method)
        row = _new_row(db, job, **timing)
        made = db.rows(
            f"INSERT INTO jobguard_requests (parameters, {', '.join(row)}) "
            f"SELECT value{', ?' * len(row)} FROM json_each(?) RETURNING id AS request_id",
            *(*row.values(), parameters),
        )
        if alone and made:
            _wake(db, job, start_now=False)
    return [sorted(made, key=lambda each: each["request_id"])]


def wake(db: Session, method: str = "", start_now: bool = False, job_id: str | None = None) -> None:
    if not db.connection.in_transaction:
        with db.transaction():
            _wake(db, db.find_job(job_id) if job_id else _find_method(db, method), start_now)


def cancel(db: Session, request_id: int) -> None:
    request = visible_request(db, request_id)
    status = request["status"]
    if status in ("done", "failed"):
        raise JobguardError(f"Request {request_id} is {status} already, so it cannot be cancelled.")
    together = "SELECT COUNT(*) > 1 FROM jobguard_open_requests WHERE job_id = ? AND status = 'running' AND token = ?"
    if status == "running" and (request["run_id"] or db.value(together, request["job_id"], request["token"])):
        raise JobguardError(
            f"Request {request_id} is running in a batch or in its job's own steps, so others would be stopped with it."
        )
    ending = {"status": "cancelled", "finished_at": db.now()} if status == "pending" else {}
    db.update("jobguard_requests", {"cancel_asked": 1, "retry_seconds": None} | ending, id=request_id)


def retry(db: Session, request_id: int) -> None:
    alone = not db.connection.in_transaction
    with db.transaction():
        request = visible_request(db, request_id)
        job, status = _find_method(db, request["method"]), request["status"]
        if status not in ("failed", "cancelled") and (status, request["attempts"]) != ("done", 0):
            raise JobguardError(f"Request {request_id} is {status}, and only a failed or cancelled one can be retried.")
        cleared = dict.fromkeys(("not_before", "finished_at", "cancel_asked", "failure_told"))
        fresh = {"status": "pending", "uncounted_attempts": request["attempts"], "due_since": db.now()}
        db.update("jobguard_requests", cleared | fresh | {"job_id": job["job_id"]}, id=request_id)
        if alone:
            _wake(db, job, start_now=False)


def read_requests(db: Session, most: int, request_id: int | None = None, least_id: int = 0, **equal: str) -> RowSets:
    owners = [row[0] for row in db.rows("SELECT DISTINCT owner_sid FROM sysjobs") if db.may_act(row[0])]
    wanted: dict[str, object] = {**equal, "id": request_id} if request_id else {**equal}
    sql = f"{_LOG} {''.join(f'AND r.{name} = ? ' for name in wanted)} ORDER BY id DESC LIMIT ?"
    return [db.rows(sql, db.is_sysadmin(), db.login, json.dumps(owners), least_id, *wanted.values(), most)]


def read_clock(db: Session) -> RowSets:
    offset = (db.clock().astimezone(db.zone).utcoffset() or timedelta()) // timedelta(minutes=1)
    return [[{"utc": db.now(), "offset_minutes": offset, "timezone": db.zone.key}]]


def visible_request(db: Session, request_id: int) -> Row:
    if not (found := read_requests(db, 1, request_id)[0]):
        raise JobguardError(f"There is no request {request_id} that you may see.")
    return found[0]


def _new_row(
    db: Session, job: Row, at_utc: str | None = None, delay_seconds: int | None = None, priority: int = 0
) -> dict[str, Any]:
    if at_utc and delay_seconds is not None:
        raise JobguardError("A request has a time or a delay, not both.")
    due, now = at_utc or db.now(delay_seconds or 0), db.now()
    return {
        "job_id": job["job_id"],
        "method": job["method"],
        "submitted_by": db.login,
        "submitted_at": now,
        "priority": priority,
        "not_before": due if due > now else None,
    }


def _wake(db: Session, job: Row, start_now: bool) -> None:
    if not db.may_act(job["owner_sid"]):
        return
    switch_queue(db, job, on=True)
    if start_now and job["enabled"]:
        with suppress(JobguardError), db.as_owner(job["owner_sid"]):
            agent.sp_start_job(db, job["job_id"])


def _find_method(db: Session, method: str) -> Row:
    job = db.row("SELECT method, j.* FROM jobguard_methods JOIN sysjobs AS j USING (job_id) WHERE method = ?", method)
    job = job or db.row(
        "SELECT method, j.* FROM jobguard_methods AS m JOIN jobguard_successors AS s ON s.old_id = m.job_id "
        "JOIN sysjobs AS j ON j.job_id = s.job_id WHERE same_owner AND method = ?",
        method,
    )
    if job is None:
        raise JobguardError(
            f"There is no method '{method}'. `jobguard attach` registers the methods of an on_demand policy."
        )
    if not db.may_act(job["owner_sid"]) and not db.has("submitter", db.login, method):
        raise JobguardError(
            f"The login {db.login} may not submit to '{method}'. Have a DBA run `jobguard grants --submitter`."
        )
    return job
