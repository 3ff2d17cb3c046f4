"""What the Agent service itself writes to msdb, in SQL that both backends run."""

from collections import defaultdict, deque
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import count

from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.model.times import hhmmss_of, to_msdb
from jobguard.store.backend import Backend

ROWS_PER_JOB, ROWS_IN_ALL = 100, 1000
_VERSIONS = """SELECT j.job_id, j.version_number + COALESCE((
    SELECT SUM(s.version_number) FROM sysjobschedules AS l JOIN sysschedules AS s ON s.schedule_id = l.schedule_id
    WHERE l.job_id = j.job_id), 0) AS version FROM sysjobs AS j"""
_LOG = """INSERT INTO sysjobhistory (job_id, step_id, step_name, message, run_status, run_date, run_time, run_duration,
    operator_id_emailed, operator_id_paged, sql_message_id, sql_severity, operator_id_netsent,
    retries_attempted, server) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, 0, 'embedded')"""
_DROP_OLDEST = """DELETE FROM sysjobhistory WHERE job_id = ? AND instance_id <= (
    SELECT instance_id FROM sysjobhistory WHERE job_id = ? ORDER BY instance_id {})"""


class ServiceTables:
    """It touches only the rows of the jobs that it is asked about."""

    def __init__(self, backend: Backend, zone: tzinfo) -> None:
        self._query, self._zone = backend.query, zone
        self._on_sqlite = isinstance(backend, Sqlite)
        self._logged: dict[str, deque[int]] = defaultdict(deque)
        self._in_session: set[str] = set()
        self._order, self._total = count(), 0

    def versions(self, job_id: str | None = None) -> dict[str, int]:
        """A number for each job that changes whenever the job or one of its schedules does."""
        rows = self._query(f"{_VERSIONS} WHERE j.job_id = ?", job_id) if job_id else self._query(_VERSIONS)
        return {row["job_id"]: row["version"] for row in rows}

    def start_requests(self) -> list[str]:
        sql = (
            "SELECT job_id FROM sysjobactivity WHERE run_requested_date IS NOT NULL AND start_execution_date IS NULL "
            "AND session_id = (SELECT MAX(session_id) FROM syssessions)"
        )
        return [row["job_id"] for row in self._query(sql)]

    def stop_requests(self) -> list[str]:
        """Only the embedded Agent and the stand-in for SQL Server's keep these in a table."""
        job_ids = (
            [row["job_id"] for row in self._query("SELECT job_id FROM stop_requests")] if self._takes_stops else []
        )
        if job_ids:
            self._query("DELETE FROM stop_requests")
        return job_ids

    @cached_property
    def _takes_stops(self) -> bool:
        return self._on_sqlite or self._query("SELECT OBJECT_ID(N'dbo.stop_requests') AS id")[0]["id"] is not None

    def command(self, job_id: str, step_id: int) -> str:
        rows = self._query("SELECT command FROM sysjobsteps WHERE job_id = ? AND step_id = ?", job_id, step_id)
        return rows[0]["command"] or ""

    def started(self, job_id: str, now: datetime) -> None:
        if job_id not in self._in_session:
            self._in_session.add(job_id)
            self._query("DELETE FROM sysjobactivity WHERE job_id = ?", job_id)
            self._query(
                "INSERT INTO sysjobactivity (job_id, session_id) SELECT ?, MAX(session_id) FROM syssessions", job_id
            )
        sql = "UPDATE sysjobactivity SET start_execution_date = ?, stop_execution_date = NULL WHERE job_id = ?"
        self._query(sql, self._text(now), job_id)

    def new_session(self, now: datetime) -> None:
        self._query("INSERT INTO syssessions (agent_start_date) VALUES (?)", self._text(now))
        self._in_session.clear()

    def log(
        self,
        job_id: str,
        step: tuple[int, str],
        status: int,
        times: tuple[datetime, datetime],
        message: str,
        told: tuple[int, int] = (0, 0),
    ) -> None:
        """A history row; step 0 is the outcome, with the operators e-mailed and paged."""
        start, end = times
        run = (int(status), *to_msdb(start.astimezone(self._zone)), hhmmss_of(int((end - start).total_seconds())))
        self._query(_LOG, job_id, *step, message[:4000], *run, *told)
        self._logged[job_id].append(next(self._order))
        self._total += 1
        if step[0] == 0:
            self._query(
                "UPDATE sysjobservers SET last_run_outcome = ?, last_run_date = ?, last_run_time = ?, "
                "last_run_duration = ? WHERE job_id = ?",
                *(*run, job_id),
            )
            self._query("UPDATE sysjobactivity SET stop_execution_date = ? WHERE job_id = ?", self._text(end), job_id)
            self._limit(job_id)

    def purge_history(self) -> None:
        for job_id in self._logged:
            self._query("DELETE FROM sysjobhistory WHERE job_id = ?", job_id)
        self._logged.clear()
        self._total = 0

    def _limit(self, job_id: str) -> None:
        """The oldest rows go: first the job's own, then anybody's."""
        if (excess := len(self._logged[job_id]) - ROWS_PER_JOB) > 0:
            self._drop_oldest(job_id, excess)
        while self._total > ROWS_IN_ALL:
            self._drop_oldest(min((rows[0], each) for each, rows in self._logged.items() if rows)[1], 1)

    def _drop_oldest(self, job_id: str, rows: int) -> None:
        last = f"LIMIT 1 OFFSET {rows - 1}" if self._on_sqlite else f"OFFSET {rows - 1} ROWS FETCH NEXT 1 ROWS ONLY"
        self._query(_DROP_OLDEST.format(last), job_id, job_id)
        for _ in range(rows):
            self._logged[job_id].popleft()
        self._total -= rows

    def _text(self, moment: datetime) -> str:
        return moment.astimezone(self._zone).isoformat()[:19]
