"""What the Agent service itself writes to msdb, in SQL that both backends run."""

from collections import defaultdict, deque
from datetime import datetime, tzinfo
from itertools import count

from jobguard.model.times import hhmmss_of, to_msdb, wall
from jobguard.store.backend import Backend

ROWS_PER_JOB, ROWS_IN_ALL = 100, 1000
_VERSIONS = """SELECT j.job_id, j.version_number + COALESCE((
    SELECT SUM(s.version_number) FROM sysjobschedules AS l JOIN sysschedules AS s ON s.schedule_id = l.schedule_id
    WHERE l.job_id = j.job_id), 0) AS version FROM sysjobs AS j"""
_LOG = """INSERT INTO sysjobhistory (job_id, step_id, step_name, message, run_status, run_date, run_time, run_duration,
    operator_id_emailed, operator_id_paged, sql_message_id, sql_severity, operator_id_netsent,
    retries_attempted, server)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, 0, 'embedded')"""
_DROP_OLDEST = (
    "DELETE FROM sysjobhistory WHERE instance_id = (SELECT MIN(instance_id) FROM sysjobhistory WHERE job_id = ?)"
)


class ServiceTables:
    """It touches only the rows of the jobs that it is asked about."""

    def __init__(self, backend: Backend, zone: tzinfo) -> None:
        self._query, self._zone = backend.query, zone
        self._logged: dict[str, deque[int]] = defaultdict(deque)
        self._order, self._total = count(), 0

    def versions(self, job_id: str | None = None) -> dict[str, int]:
        """A number for each job that changes whenever the job or one of its schedules does."""
        rows = self._query(f"{_VERSIONS} WHERE j.job_id = ?", job_id) if job_id else self._query(_VERSIONS)
        return {row["job_id"]: row["version"] for row in rows}

    def start_requests(self) -> list[str]:
        sql = "SELECT job_id FROM sysjobactivity WHERE run_requested_date IS NOT NULL AND start_execution_date IS NULL"
        return [row["job_id"] for row in self._query(sql)]

    def command(self, job_id: str, step_id: int) -> str:
        rows = self._query("SELECT command FROM sysjobsteps WHERE job_id = ? AND step_id = ?", job_id, step_id)
        return rows[0]["command"] or ""

    def started(self, job_id: str, now: datetime) -> None:
        self._query("DELETE FROM sysjobactivity WHERE job_id = ?", job_id)
        self._query(
            "INSERT INTO sysjobactivity (job_id, session_id, start_execution_date) "
            "SELECT ?, MAX(session_id), ? FROM syssessions",
            *(job_id, self._text(now)),
        )

    def log(
        self,
        job_id: str,
        step: tuple[int, str],
        succeeded: bool,
        times: tuple[datetime, datetime],
        message: str,
        told: tuple[int, int] = (0, 0),
    ) -> None:
        """A history row; step 0 is the outcome, with the operators e-mailed and paged."""
        start, end = times
        run = (int(succeeded), *to_msdb(wall(start, self._zone)), hhmmss_of(int((end - start).total_seconds())))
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
        while len(self._logged[job_id]) > ROWS_PER_JOB:
            self._drop_oldest(job_id)
        while self._total > ROWS_IN_ALL:
            self._drop_oldest(min((rows[0], each) for each, rows in self._logged.items() if rows)[1])

    def _drop_oldest(self, job_id: str) -> None:
        self._query(_DROP_OLDEST, job_id)
        self._logged[job_id].popleft()
        self._total -= 1

    def _text(self, moment: datetime) -> str:
        return wall(moment, self._zone).isoformat(timespec="seconds")
