"""The procedures that claim requests and end their attempts."""

import json
from datetime import timedelta

from jobguard.embedded.sqlite.notices import add_notice, wake_for
from jobguard.embedded.sqlite.overrides import jobs_of, write_setting
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.model.numbers import Exact
from jobguard.store.parameters import as_json
from jobguard.store.results import stamp, utc

_OPEN = "FROM jobguard_requests INDEXED BY ix_requests_open WHERE finished_at IS NULL AND job_id = ?"
_IN_LINE = f"{_OPEN} AND status = 'pending' AND method = ? AND not_before IS NULL"
_IN_ORDER = "ORDER BY priority DESC, submitted_at, id"
RUNNING = f"SELECT id, method, retry_seconds, lease_until, cancel_asked {_OPEN} AND status = 'running'"
_CLAIMED = f"SELECT id, attempts, retry_seconds, parameters {_OPEN} AND status = 'running' AND token = ? {_IN_ORDER}"
_KEEP_REPORT = """
INSERT INTO jobguard_reports (request_id, attempt, progress, result) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    attempt = excluded.attempt,
    progress = IFNULL(excluded.progress, CASE WHEN attempt = excluded.attempt THEN progress END),
    result = IFNULL(excluded.result, CASE WHEN attempt = excluded.attempt THEN result END)"""
_FAILED_UNSEEN = """
SELECT COUNT(*), MIN(id) FROM jobguard_requests AS q
WHERE job_id = ?1 AND status = 'failed' AND finished_at >= ?2 AND failure_told IS NULL AND (
    SELECT result FROM jobguard_runs WHERE job_id = ?1 AND started_at <= q.finished_at ORDER BY started_at DESC LIMIT 1
) IN ('cancelled', 'stopped', 'unknown')"""
_EXPIRED = "The lease ran out: the drain was killed or lost the server, so the outcome is unknown."


def sleep(db: Session, job_id: str, report: bool = True) -> RowSets:
    with db.transaction():
        needed = db.rows(f"SELECT 1 {_OPEN} AND IFNULL(not_before, '') <= ? LIMIT 1", job_id, wake_for(db))
        switch_queue(db, db.find_job(job_id), on=bool(needed))
        return [db.rows(f"SELECT method, COUNT(*) AS requests {_OPEN} GROUP BY method", job_id)]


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
    most: int = 1,
    done_id: int | None = None,
    done_attempt: int = 0,
    done_others: tuple[int, ...] = (),
    succeeded: bool = True,
    for_good: bool = False,
    output: str | None = None,
    reports: str = "[]",
) -> RowSets:
    with db.transaction():
        db.find_job(job_id)
        now = db.now()
        guard = db.row("SELECT paused_until, newer_pause_until FROM jobguard_jobs WHERE job_id = ?", job_id)
        if guard is None:
            raise JobguardError("The job is not attached, or this login may not act for it. See `jobguard doctor`.")

        was_handed_in = repeated and db.value("SELECT token FROM jobguard_requests WHERE id = ?", done_id) == token
        accepted = int(was_handed_in)
        _keep_reports(db, job_id, reports)
        for request_id in (done_id, *done_others) if done_id and not was_handed_in else ():
            if done := _held(db, job_id, request_id, done_attempt, now):
                ending = dict(done) | ({"retry_seconds": None} if for_good else {})
                end_attempt(db, ending, succeeded, output, now, retry_at=db.now(done["retry_seconds"] or 0))
                db.update("jobguard_requests", {"token": token}, id=request_id)
                accepted += 1

        paused_until = guard["paused_until"]
        is_paused = paused_until is not None and paused_until > now and paused_until != waived_pause
        is_paused |= (guard["newer_pause_until"] or "") > now
        if method and not is_paused and not (repeated and db.rows(_CLAIMED, job_id, token)):
            claim(db, job_id, method, max_attempts, retry_seconds, most, token=token)
        claimed = db.rows(_CLAIMED, job_id, token)
        for request in claimed:
            db.update("jobguard_requests", {"lease_until": db.now(lease_seconds)}, id=request["id"])
    return [[{"accepted": accepted} | dict(each) for each in claimed] or [{"accepted": accepted, "id": None}]]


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


def check_in(db: Session, job_id: str, reports: str = "[]") -> RowSets:
    db.find_job(job_id)
    _keep_reports(db, job_id, reports)
    return [[{"request_id": row["id"]} for row in db.rows(f"{RUNNING} AND cancel_asked", job_id)]]


def claim(
    db: Session,
    job_id: str,
    method: str,
    attempts: int,
    retry_seconds: int,
    most: int = -1,
    *,
    run_id: int | None = None,
    token: int | None = None,
) -> None:
    now = db.now()
    db.change(
        "UPDATE jobguard_requests SET due_since = not_before, not_before = NULL "
        f"WHERE id IN (SELECT id {_OPEN} AND status = 'pending' AND method = ? AND not_before <= ?)",
        *(job_id, method, now),
    )
    goes_alone = not run_id and db.value(f"SELECT attempts {_IN_LINE} {_IN_ORDER} LIMIT 1", job_id, method)
    db.change(
        "UPDATE jobguard_requests SET status = 'running', attempts = attempts + 1, started_at = ?, run_id = ?, "
        "token = ?, retry_seconds = CASE WHEN attempts + 1 - uncounted_attempts < ? THEN ? END "
        f"WHERE id IN (SELECT id {_IN_LINE} AND (attempts = 0 OR ?) {_IN_ORDER} LIMIT ?)",
        *(now, run_id, token, attempts, retry_seconds, job_id, method, run_id or goes_alone, 1 if goes_alone else most),
    )


def end_attempt(db: Session, request: Row, succeeded: bool, output: str | None, ended: str, retry_at: str) -> str:
    after_a_failure = "failed" if request["retry_seconds"] is None else "pending"
    status = "done" if succeeded else "cancelled" if request["cancel_asked"] else after_a_failure
    finished_at, not_before = (None, retry_at) if status == "pending" else (ended, None)
    db.change(
        "UPDATE jobguard_requests SET status = ?, finished_at = ?, not_before = ?, output = ?, "
        "lease_until = NULL, run_id = NULL WHERE id = ?",
        *(status, finished_at, not_before, output, request["id"]),
    )
    return status


def tell_of_unseen_failures(db: Session, job_id: str, since: str) -> None:
    failed, first = db.row(_FAILED_UNSEEN, job_id, since)
    if failed:
        body = (
            f"Request {first} has failed and will not be retried"
            f"{f', along with {failed - 1} more' if failed > 1 else ''}. "
            "Its run was stopped, or there is no record of how it ended. "
            "`jobguard requests --status failed` lists such requests, and `jobguard retry ID` runs one again."
        )
        add_notice(
            db, job_id, "request_failed", body, db.value("SELECT notify FROM jobguard_jobs WHERE job_id = ?", job_id)
        )


def switch_queue(db: Session, job: Row, *, on: bool) -> None:
    schedule_id = db.value(
        "SELECT schedule_id FROM jobguard_jobs JOIN sysschedules USING (schedule_id) WHERE job_id = ? AND enabled <> ?",
        *(job["job_id"], on),
    )
    if schedule_id and (on or set(jobs_of(db, schedule_id)) <= {job["job_id"]}):
        write_setting(db, job, "schedule_enabled", schedule_id, (int(on), 0))


def _held(db: Session, job_id: str, request_id: int, attempt: int, now: str) -> Row:
    return db.row(
        "SELECT id, retry_seconds, cancel_asked FROM jobguard_requests "
        "WHERE id = ? AND job_id = ? AND status = 'running' AND attempts = ? AND lease_until >= ?",
        *(request_id, job_id, attempt, now),
    )


def _keep_reports(db: Session, job_id: str, reports: str) -> None:
    for each in json.loads(reports, parse_float=Exact.read):
        if _held(db, job_id, each["id"], each["attempt"], ""):
            result = as_json(each["result"]) if "result" in each else None
            db.change(_KEEP_REPORT, each["id"], each["attempt"], each.get("progress"), result)
