"""What a sweep keeps in order: what must outlast a job, and what has been kept for long enough."""

from datetime import datetime, timedelta

from jobguard.store.backend import Backend
from jobguard.store.operations import Sql
from jobguard.store.results import stamp

_BATCH, _MOST_BATCHES = 2000, 100
_JOBS, _UNATTACHED, _REQUESTS = "msdb.jobguard.jobs", "msdb.jobguard.unattached", "msdb.jobguard.requests"
_PLACES, _TIMETABLES = "msdb.jobguard.places", "msdb.jobguard.timetables"
_IS_IN_USE = f"id IN (SELECT timetable_id FROM {_JOBS} WHERE timetable_id IS NOT NULL)"
# A check may still be reading a timetable that has just been replaced.
_LONG_UNUSED = f"FROM {_TIMETABLES} WHERE unused_since < ?"
_PAST_LOCKS = "WITH (READPAST, ROWLOCK, READCOMMITTED)"


def _is_gone(table: str) -> str:
    return f"NOT EXISTS (SELECT 1 FROM msdb.dbo.sysjobs AS j WHERE j.job_id = {table}.job_id)"


REMEMBER_JOBS = f"""UPDATE {_JOBS}
SET last_name = j.name, last_owner_sid = j.owner_sid, last_operator_id = j.notify_email_operator_id,
    gone_since = NULL, gone_told = NULL
FROM msdb.dbo.sysjobs AS j
WHERE j.job_id = {_JOBS}.job_id"""
_HAS_CHANGED = """(last_operator_id IS NULL OR last_name <> j.name OR last_owner_sid <> j.owner_sid
    OR last_operator_id <> j.notify_email_operator_id OR gone_since IS NOT NULL)"""
FOLLOW_METHODS = f"""UPDATE {_REQUESTS} {_PAST_LOCKS} SET job_id = m.job_id, method = m.method
FROM msdb.jobguard.methods AS m
WHERE finished_at IS NULL AND LOWER(m.method) = LOWER({_REQUESTS}.method) AND NOT {_is_gone("m")}
    AND (m.job_id <> {_REQUESTS}.job_id OR m.method <> {_REQUESTS}.method)
    AND (status = 'pending' OR {_is_gone(_REQUESTS)})"""
"""Open requests go to the job that has their method now. One that is running first ends its attempt."""
_OLD_REPORTS = f"""DELETE FROM msdb.jobguard.reports {_PAST_LOCKS} WHERE request_id IN (
    SELECT request_id FROM (
        SELECT TOP ({_BATCH}) request_id FROM msdb.jobguard.reports WITH (READUNCOMMITTED) ORDER BY request_id
    ) AS oldest
    WHERE NOT EXISTS (SELECT 1 FROM {_REQUESTS} AS r WITH (READUNCOMMITTED) WHERE r.id = oldest.request_id))"""
# The oldest rows have the lowest ids. Small batches keep the locks on rows; the next sweep goes on.
_OLD_RUNS = f"""DELETE FROM msdb.jobguard.runs WHERE id IN (
    SELECT id FROM (
        SELECT TOP ({_BATCH}) id, ended_at FROM msdb.jobguard.runs WHERE result IS NOT NULL ORDER BY id
    ) AS oldest
    WHERE ended_at < ?)"""
_OLD_REQUESTS = f"""DELETE FROM {_REQUESTS} {_PAST_LOCKS}
WHERE finished_at IS NOT NULL AND id IN (
    SELECT id FROM (
        SELECT TOP ({_BATCH}) id, finished_at FROM {_REQUESTS} {_PAST_LOCKS}
        WHERE finished_at IS NOT NULL ORDER BY id
    ) AS oldest
    WHERE finished_at < ?)"""
_EXPIRED = f"""job_id IN (SELECT job_id FROM {_JOBS} AS g WHERE gone_since IS NOT NULL
    AND (gone_since < ? OR job_id IN (SELECT job_id FROM msdb.jobguard.archives)))"""
_HAS_NO_REQUESTS = "job_id NOT IN (SELECT job_id FROM msdb.jobguard.open_requests)"


def keep_house(backend: Backend, now: datetime, keep_from: datetime) -> None:
    """One round trip, unless there is more old history than one batch holds."""
    today, before, an_hour_ago = [stamp(now)], [stamp(keep_from)], [stamp(now - timedelta(hours=1))]
    old_history = Sql(_OLD_RUNS, before), Sql(_OLD_REQUESTS, before), Sql(_OLD_REPORTS)
    deleted = backend.change(
        *old_history,
        Sql("DELETE FROM msdb.jobguard.notices WHERE written_at < ?", before),
        Sql(f"{REMEMBER_JOBS} AND {_HAS_CHANGED}"),
        Sql(FOLLOW_METHODS),
        Sql(f"DELETE FROM {_PLACES} WHERE {_is_gone(_PLACES)}"),
        Sql(f"UPDATE {_TIMETABLES} SET unused_since = NULL WHERE unused_since IS NOT NULL AND {_IS_IN_USE}"),
        Sql(f"UPDATE {_TIMETABLES} SET unused_since = ? WHERE unused_since IS NULL AND NOT {_IS_IN_USE}", today),
        Sql(f"DELETE FROM msdb.jobguard.stretches WHERE timetable_id IN (SELECT id {_LONG_UNUSED})", an_hour_ago),
        Sql(f"DELETE {_LONG_UNUSED}", an_hour_ago),
        *(
            Sql(
                f"UPDATE {table} SET gone_since = ? WHERE (gone_since IS NULL OR gone_since > ?) AND {_is_gone(table)}",
                today * 2,
            )
            for table in (_JOBS, _UNATTACHED)
        ),
        Sql(f"DELETE FROM msdb.jobguard.runs WHERE result IS NULL AND {_EXPIRED}", before),
        Sql(f"DELETE FROM msdb.jobguard.overrides WHERE {_EXPIRED}", before),
        Sql(
            f"DELETE FROM msdb.jobguard.methods WHERE {_EXPIRED} AND {_HAS_NO_REQUESTS}",
            before,
        ),
        Sql(f"DELETE FROM {_JOBS} WHERE {_EXPIRED}", before),
        Sql(f"DELETE FROM {_UNATTACHED} WHERE gone_since < ? AND {_is_gone(_UNATTACHED)}", before),
    )
    for _ in range(_MOST_BATCHES):
        if max(deleted[: len(old_history)]) < _BATCH:
            break
        deleted = backend.change(*old_history)
