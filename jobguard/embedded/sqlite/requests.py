"""The queue's procedures."""

import json
from contextlib import suppress
from datetime import timedelta

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.overrides import jobs_of, write_setting
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.store.queue import LONGEST_PARAMETERS
from jobguard.store.results import stamp, utc

_OPEN = "FROM jobguard_requests INDEXED BY ix_requests_open WHERE finished_at IS NULL AND job_id = ?"
RUNNING = f"SELECT id, method, retry_seconds, lease_until {_OPEN} AND status = 'running'"
_MARKED = "SELECT id, attempts, retry_seconds, parameters FROM jobguard_requests WHERE job_id = ? AND token = ?"
_EXPIRED = "The lease ran out: the drain was killed or lost the server, so the outcome is unknown."


def submit(db: Session, method: str, parameters: str = "{}", key: str | None = None) -> RowSets:
    if len(parameters) > LONGEST_PARAMETERS:
        raise JobguardError(f"The parameters for '{method}' are longer than {LONGEST_PARAMETERS:,} characters.")
    if not db.value("SELECT CASE WHEN json_valid(?1) THEN json_type(?1) = 'object' END", parameters):
        raise JobguardError(f"The parameters for '{method}' are not a JSON object.")
    if key and len(key) > 200:
        raise JobguardError(f"The key for '{method}' is longer than 200 characters.")
    alone = not db.connection.in_transaction
    with db.transaction():
        job = _find_method(db, method)
        row = {"job_id": job["job_id"], "method": job["method"], "parameters": parameters, "request_key": key}
        request_id = db.value(
            "SELECT id FROM jobguard_requests WHERE method = ? AND request_key = ?", job["method"], key
        ) or db.insert("jobguard_requests", row | {"submitted_by": db.login, "submitted_at": db.now()})
        if alone:
            _wake(db, job, start_now=False)
    return [[{"request_id": request_id}]]


def wake(db: Session, method: str = "", start_now: bool = False, job_id: str | None = None) -> None:
    if db.connection.in_transaction:
        raise JobguardError("Call jobguard.wake after the commit, outside any transaction.")
    with db.transaction():
        _wake(db, db.find_job(job_id) if job_id else _find_method(db, method), start_now)


def sleep(db: Session, job_id: str, report: bool = True) -> RowSets:
    with db.transaction():
        waiting = db.rows(f"SELECT method, COUNT(*) AS requests {_OPEN} GROUP BY method", job_id)
        switch_queue(db, db.find_job(job_id), on=bool(waiting))
    return [waiting]


def next_request(
    db: Session,
    job_id: str,
    token: int | None = None,
    repeated: bool = False,
    *,
    method: str | None = None,
    max_attempts: int = 1,
    retry_seconds: int = 0,
    lease_seconds: int = 60,
    waived_pause: str | None = None,
    done_id: int | None = None,
    done_attempt: int = 0,
    succeeded: bool = True,
    output: str | None = None,
) -> RowSets:
    with db.transaction():
        db.find_job(job_id)
        now = db.now()
        guard = db.row("SELECT paused_until, newer_pause_until FROM jobguard_jobs WHERE job_id = ?", job_id)
        if guard is None:
            raise JobguardError("The job is not attached, or this login may not act for it. See `jobguard doctor`.")

        accepted = repeated and bool(db.rows(f"{_MARKED} AND id = ?", job_id, token, done_id))
        if done_id and not accepted and (done := _held(db, job_id, done_id, done_attempt, now)):
            end_attempt(db, done, succeeded, output, now, retry_at=db.now(done["retry_seconds"] or 0))
            db.update("jobguard_requests", {"token": token}, id=done_id)
            accepted = True

        claimed = db.rows(f"{_MARKED} AND status = 'running'", job_id, token) if repeated else []
        paused_until = guard["paused_until"]
        is_paused = paused_until is not None and paused_until > now and paused_until != waived_pause
        is_paused |= (guard["newer_pause_until"] or "") > now
        if method and not claimed and not is_paused:
            claimed = claim(db, job_id, method, max_attempts, retry_seconds)
        for request in claimed:
            db.update("jobguard_requests", {"lease_until": db.now(lease_seconds), "token": token}, id=request["id"])
    return [[{"accepted": accepted, "id": None} | (dict(claimed[0]) if claimed else {})]]


def renew(db: Session, job_id: str, held: list[dict[str, int]], lease_seconds: int) -> RowSets:
    with db.transaction():
        db.find_job(job_id)
        now, ended = db.now(), []
        for request in db.rows(f"{RUNNING} AND lease_until < ?", job_id, now):
            retry = stamp(utc(request["lease_until"]) + timedelta(seconds=request["retry_seconds"] or 0))
            status = end_attempt(db, request, False, _EXPIRED, now, retry)
            ended.append(dict(request) | {"request_id": request["id"], "status": status, "output": _EXPIRED})
        kept = [each for each in held if _held(db, job_id, each["id"], each["attempt"], now)]
        for each in kept:
            db.update("jobguard_requests", {"lease_until": db.now(lease_seconds)}, id=each["id"])
    return [ended, kept]


def retry(db: Session, request_id: int) -> None:
    with db.transaction():
        if not (found := read_requests(db, 1, request_id)[0]):
            raise JobguardError(f"There is no request {request_id} that you may see.")
        request = found[0]
        job = db.find_job(_find_method(db, request["method"])["job_id"])
        was_served = request["status"] == "done" and request["attempts"] == 0
        if request["status"] != "failed" and not was_served:
            raise JobguardError(f"Request {request_id} is {request['status']}, and only a failed one can be retried.")
        fresh = {
            "status": "pending",
            "uncounted_attempts": request["attempts"],
            "not_before": None,
            "finished_at": None,
        }
        db.update("jobguard_requests", fresh | {"job_id": job["job_id"]}, id=request_id)
        switch_queue(db, job, on=True)


def read_requests(db: Session, most: int, request_id: int | None = None, **equal: str) -> RowSets:
    owners = [row[0] for row in db.rows("SELECT DISTINCT owner_sid FROM sysjobs") if db.may_act(row[0])]
    wanted: dict[str, object] = {**equal, "id": request_id} if request_id else {**equal}
    return [
        db.rows(
            "SELECT r.*, j.name AS job FROM jobguard_requests AS r LEFT JOIN sysjobs AS j USING (job_id) "
            "WHERE (? OR submitted_by = ? OR owner_sid IN (SELECT value FROM json_each(?))) "
            f"{''.join(f'AND r.{name} = ? ' for name in wanted)} ORDER BY id DESC LIMIT ?",
            *(db.is_sysadmin(), db.login, json.dumps(owners), *wanted.values(), most),
        )
    ]


def claim(
    db: Session,
    job_id: str,
    method: str,
    attempts: int,
    retry_seconds: int,
    run_id: int | None = None,
) -> list[Row]:
    """The oldest due request, or all of them for a run."""
    now = db.now()
    return db.rows(
        "UPDATE jobguard_requests SET status = 'running', attempts = attempts + 1, started_at = ?, "
        "run_id = ?, retry_seconds = CASE WHEN attempts + 1 - uncounted_attempts < ? THEN ? END "
        f"WHERE id IN (SELECT id {_OPEN} AND status = 'pending' AND method = ? AND IFNULL(not_before, '') <= ? "
        "ORDER BY submitted_at, id LIMIT ?) RETURNING id, attempts, retry_seconds, parameters",
        *(now, run_id, attempts, retry_seconds, job_id, method, now, -1 if run_id else 1),
    )


def end_attempt(db: Session, request: Row, succeeded: bool, output: str | None, ended: str, retry_at: str) -> str:
    after_a_failure = "failed" if request["retry_seconds"] is None else "pending"
    status = "done" if succeeded else after_a_failure
    db.change(
        "UPDATE jobguard_requests SET status = ?, finished_at = ?, not_before = ?, output = ?, "
        "lease_until = NULL, run_id = NULL WHERE id = ?",
        *(status, None if status == "pending" else ended, retry_at, output, request["id"]),
    )
    return status


def switch_queue(db: Session, job: Row, *, on: bool) -> None:
    schedule_id = db.value(
        "SELECT schedule_id FROM jobguard_jobs JOIN sysschedules USING (schedule_id) WHERE job_id = ? AND enabled <> ?",
        *(job["job_id"], on),
    )
    if schedule_id and (on or set(jobs_of(db, schedule_id)) <= {job["job_id"]}):
        write_setting(db, job, "schedule_enabled", schedule_id, (int(on), 0))


def _held(db: Session, job_id: str, request_id: int, attempt: int, now: str) -> Row:
    return db.row(
        "SELECT id, retry_seconds FROM jobguard_requests "
        "WHERE id = ? AND job_id = ? AND status = 'running' AND attempts = ? AND lease_until >= ?",
        *(request_id, job_id, attempt, now),
    )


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
