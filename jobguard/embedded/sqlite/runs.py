"""Places, starts and stops: `take_places`, `start_run` and `stop_run`."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.notices import add_given
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.model.times import to_msdb
from jobguard.store.results import stamp, utc

_HELD = """
SELECT p.name AS place, p.job_id AS holder_id, j.name AS holder, running_since IS NOT NULL AS is_running, owner_sid
FROM jobguard_places AS p LEFT JOIN sysjobs AS j USING (job_id)
WHERE (running_since IS NULL AND taken_at > ? AND taken_at < ?)
    OR running_since = (SELECT start_execution_date FROM running_jobs WHERE job_id = p.job_id)"""
_CAN_START = """
SELECT 1 FROM sysjobs JOIN jobguard_jobs USING (job_id) LEFT JOIN sysjobservers USING (job_id), server
WHERE job_id = ? AND version = ? AND enabled AND NOT agent_is_down
    AND (IFNULL(last_run_outcome, 5) NOT IN (0, 1, 3) OR (last_run_date, last_run_time) = (?, ?))"""
_SAME_START = timedelta(seconds=2)


def held_places(db: Session) -> list[Row]:
    rows = db.rows(_HELD, db.now(-60), db.now(60))
    return [dict(row) | ({} if db.may_read(row["owner_sid"]) else {"holder": None}) for row in rows]


def take_places(db: Session, job_id: str, places: list[dict[str, Any]]) -> bool:
    held = [row["place"] for row in held_places(db) if row["holder_id"] != job_id]
    if any(each["most"] and held.count(each["name"]) >= each["most"] for each in places):
        return False
    db.change("DELETE FROM jobguard_places WHERE job_id = ?", job_id)
    since = db.value("SELECT start_execution_date FROM running_jobs WHERE job_id = ?", job_id)
    for name in {each["name"] for each in places}:
        db.insert("jobguard_places", {"job_id": job_id, "name": name, "running_since": since, "taken_at": db.now()})
    return True


def start_run(
    db: Session,
    job_id: str,
    version: int,
    last_run_date: int,
    last_run_time: int,
    places: list[dict[str, Any]] | None = None,
) -> RowSets:
    db.require_sysadmin("A sweep")
    goes = bool(db.rows(_CAN_START, job_id, version, last_run_date, last_run_time)) and not db.is_running(job_id)
    goes = goes and (places is None or take_places(db, job_id, places))
    if goes:
        with suppress(JobguardError):
            agent.sp_start_job(db, job_id)
    return [[{"answer": goes}]]


def stop_run(
    db: Session, job_id: str, running_since: str, started_at: str, notice: dict[str, Any], **stop: str
) -> RowSets:
    db.require_sysadmin("A sweep")
    same_run = "SELECT 1 FROM running_jobs, server WHERE job_id = ? AND start_execution_date = ? AND NOT agent_is_down"
    if not db.rows(same_run, job_id, running_since):
        return [[{"answer": False}]]
    around = (stamp(utc(started_at) + side * _SAME_START) for side in (-1, 1))
    open_run = "SELECT MAX(id) FROM jobguard_runs WHERE job_id = ? AND result IS NULL AND started_at BETWEEN ? AND ?"
    run_date, run_time = to_msdb(datetime.fromisoformat(running_since))
    row = {"job_id": job_id, "started_at": started_at, "run_date": run_date, "run_time": run_time, "worked": 1}
    run_id = db.value(open_run, job_id, *around) or db.insert("jobguard_runs", row)
    if is_news := db.value("SELECT stop IS NULL FROM jobguard_runs WHERE id = ?", run_id):
        db.update("jobguard_runs", stop, id=run_id)
        db.change("UPDATE jobguard_jobs SET version = version + 1 WHERE job_id = ?", job_id)
        add_given(db, db.find_job(job_id), notice)
    agent.sp_stop_job(db, job_id)
    return [[{"answer": is_news}]]
