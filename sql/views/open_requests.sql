-- Requests that are pending, running or waiting to retry. It reads past an application's open transaction.
CREATE VIEW jobguard.open_requests
AS
SELECT id, job_id, method, status, not_before, lease_until, run_id, retry_seconds
FROM msdb.jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
WHERE finished_at IS NULL;
