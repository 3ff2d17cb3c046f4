-- The requests of the caller's jobs, and those that the caller submitted. It takes no lock: waiting would stall it
-- behind an application's open transaction, and reading past would hide a request that is being claimed or finished.
CREATE VIEW jobguard.request_log
AS
SELECT r.id,
    CASE j.may_act WHEN 1 THEN j.name END AS job,
    CASE s.shown WHEN 1 THEN r.method END AS method,
    r.status, r.attempts,
    CASE s.shown WHEN 1 THEN r.parameters END AS parameters,
    CASE s.shown WHEN 1 THEN r.request_key END AS request_key,
    CASE s.shown WHEN 1 THEN r.submitted_by END AS submitted_by,
    r.submitted_at, ISNULL(r.not_before, r.due_since) AS not_before, r.started_at, r.finished_at,
    CASE
        WHEN j.may_act = 1 OR (SELECT IS_SRVROLEMEMBER(N'sysadmin')) = 1 THEN r.output
        WHEN r.output LIKE N'The log of its batch:%' THEN N'It ran in a batch, whose log only the job''s owner can read.'
        WHEN s.shown = 1 THEN r.output
    END AS output,
    r.job_id, r.priority,
    CASE s.shown WHEN 1 THEN r.coalesce_name END AS coalesce_name,
    CASE s.shown WHEN 1 THEN p.progress END AS progress,
    CASE s.shown WHEN 1 THEN SUBSTRING(p.result, 2, LEN(p.result) - 2) END AS result
FROM jobguard.requests AS r WITH (READUNCOMMITTED)
LEFT JOIN jobguard.reports AS p WITH (READUNCOMMITTED) ON p.request_id = r.id AND p.attempt = r.attempts
LEFT JOIN jobguard.job_rights AS j ON j.job_id = r.job_id
CROSS APPLY (
    SELECT CASE
        WHEN (SELECT IS_SRVROLEMEMBER(N'sysadmin')) = 1 OR j.may_act = 1 OR r.submitted_by = SUSER_SNAME() THEN 1
    END AS shown
) AS s
WHERE s.shown = 1;
