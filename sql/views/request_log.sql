-- The requests of the caller's jobs, and those that the caller submitted.
CREATE VIEW jobguard.request_log
AS
SELECT r.id, j.name AS job, r.method, r.status, r.attempts, r.parameters, r.request_key, r.submitted_by,
    r.submitted_at, r.not_before, r.started_at, r.finished_at, r.output, r.job_id
FROM jobguard.requests AS r WITH (READPAST, ROWLOCK, READCOMMITTED)
LEFT JOIN jobguard.my_jobs AS j ON j.job_id = r.job_id
WHERE j.job_id IS NOT NULL OR r.submitted_by = SUSER_SNAME() OR IS_SRVROLEMEMBER(N'sysadmin') = 1;
