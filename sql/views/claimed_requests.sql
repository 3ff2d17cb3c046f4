-- For a job whose own steps do the work: the requests that its present run holds.
CREATE VIEW jobguard.claimed_requests
AS
SELECT r.id, j.name AS job, r.method, r.parameters, r.attempts, r.job_id
FROM jobguard.open_requests AS q
JOIN jobguard.requests AS r WITH (READPAST, ROWLOCK, READCOMMITTED) ON r.id = q.id
JOIN jobguard.my_jobs AS j ON j.job_id = q.job_id
WHERE q.status = 'running' AND q.run_id IS NOT NULL;
