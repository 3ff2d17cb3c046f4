"""What a sweep deletes: old history, and what was kept about jobs that are gone."""

from datetime import datetime

from jobguard.store.backend import Backend
from jobguard.store.operations import Sql
from jobguard.store.results import stamp

_MOST_BATCHES = 100
# The oldest rows have the lowest ids. Small batches keep the locks on rows; the next sweep goes on.
_OLD_RUNS = """DELETE FROM msdb.jobguard.runs WHERE id IN (
    SELECT id FROM (
        SELECT TOP (2000) id, ended_at FROM msdb.jobguard.runs WHERE result IS NOT NULL ORDER BY id
    ) AS oldest
    WHERE ended_at < ?)"""
_OLD_REQUESTS = """DELETE FROM msdb.jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
WHERE finished_at IS NOT NULL AND id IN (
    SELECT id FROM (
        SELECT TOP (2000) id, finished_at FROM msdb.jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
        WHERE finished_at IS NOT NULL ORDER BY id
    ) AS oldest
    WHERE finished_at < ?)"""
_JOB_IS_GONE = "NOT EXISTS (SELECT 1 FROM msdb.dbo.sysjobs AS j WHERE j.job_id = {table}.job_id)"


def prune(backend: Backend, before: datetime) -> None:
    for statement in (_OLD_RUNS, _OLD_REQUESTS):
        for _ in range(_MOST_BATCHES):
            if not backend.change(Sql(statement, [stamp(before)])):
                break
    backend.change(Sql("DELETE FROM msdb.jobguard.notices WHERE written_at < ?", [stamp(before)]))
    for table, also in (("runs", "result IS NULL AND "), ("overrides", ""), ("methods", ""), ("jobs", "")):
        name = f"msdb.jobguard.{table}"
        backend.change(Sql(f"DELETE FROM {name} WHERE {also}{_JOB_IS_GONE.format(table=name)}"))
