"""The procedures behind `history` and `report`."""

import json
from collections.abc import Sequence

from jobguard.embedded.sqlite.session import RowSets, Session

_RUNS = """
SELECT COALESCE(result, CASE WHEN verdict = 'skip' THEN 'skipped' WHEN worked = 0 THEN 'guard_error' END, 'started')
        AS result,
    r.id AS run_id, name AS job, owner_sid, r.*
FROM jobguard_runs AS r CROSS JOIN sysjobs USING (job_id)
WHERE started_at >= ?2 AND (NOT ?3 OR observed IS NOT NULL)
    AND (?4 = '[]' OR result IS NULL OR instr(?4, '"' || result || '"'))"""
_ACTIONS = """
SELECT a.*, owner_sid FROM jobguard_actions AS a JOIN sysjobs USING (job_id)
WHERE done_at >= ?2 AND (?3 = 'null' OR job_id IN (SELECT json_extract(value, '$.job_id') FROM json_each(?3)))
ORDER BY id DESC LIMIT ?1"""
_TIMELINE = """
SELECT job_id, owner_sid, result, policy, COUNT(*) AS runs, MIN(began) AS began, MAX(ended) AS ended,
    MAX(held_until) AS held_until, MAX(reason) AS reason, MAX(observed) AS observed
FROM (
    SELECT job_id, owner_sid, result, policy, reason, observed,
        strftime('%s', started_at) - strftime('%s', ?1) AS began,
        strftime('%s', ended_at) - strftime('%s', ?1) AS ended,
        strftime('%s', skip_until) - strftime('%s', ?1) AS held_until
    FROM jobguard_runs CROSS JOIN sysjobs USING (job_id) WHERE ended_at >= ?1 AND result IS NOT NULL
)
GROUP BY job_id, began / ?2, result, policy"""
_OBSERVED = """
SELECT job_id, owner_sid, observed, COUNT(*) AS times FROM jobguard_runs CROSS JOIN sysjobs USING (job_id)
WHERE started_at >= ? AND observed IS NOT NULL GROUP BY job_id, observed"""


def read_runs(
    db: Session, most: int, job_ids: object = None, since: str = "", results: Sequence[str] = (), observed: bool = False
) -> RowSets:
    values = most, since, observed, json.dumps(results)
    if job_ids is None:
        return [db.readable(db.rows(f"{_RUNS} ORDER BY r.id DESC LIMIT ?1", *values))]
    of_those_jobs = "r.job_id IN (SELECT json_extract(value, '$.job_id') FROM json_each(?5))"
    sql = f"{_RUNS} AND {of_those_jobs} ORDER BY started_at DESC LIMIT ?1"
    return [db.readable(db.rows(sql, *values, json.dumps(job_ids)))]


def read_actions(db: Session, most: int, job_ids: object = None, since: str = "") -> RowSets:
    return [db.readable(db.rows(_ACTIONS, most, since, json.dumps(job_ids)))]


def read_timeline(db: Session, since: str, slice_seconds: int) -> RowSets:
    return [db.readable(db.rows(_TIMELINE, since, slice_seconds)), db.readable(db.rows(_OBSERVED, since))]
