-- Requests that are pending, running or waiting to retry. It reads past an application's open transaction,
-- and so past a request that is being updated. It is exact only under the job's queue lock, held exclusively.
CREATE VIEW jobguard.open_requests
AS
SELECT id, job_id, method, status, not_before, lease_until, run_id, retry_seconds,
    COALESCE(not_before, due_since, submitted_at) AS due_from,
    -- From when a drain could act on it.
    CASE status WHEN 'pending' THEN ISNULL(not_before, '19900101') ELSE DATEADD(millisecond, 1, lease_until) END AS due_at
FROM msdb.jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
WHERE finished_at IS NULL;
