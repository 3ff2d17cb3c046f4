-- Notices that wait. One for an operator who cannot be mailed goes to the operator named at install.
-- Jobs are often deployed by the hundred, so while sweeps are running a check leaves `attached` to their digest.
CREATE VIEW jobguard.undelivered
AS
SELECT n.id, n.job_id, n.job_name, n.kind, n.body, n.notifier, n.written_at, n.last_error,
    COALESCE(o.name, s.operator, n.recipient) AS recipient,
    CASE WHEN n.kind = N'attached' AND s.swept_at > DATEADD(minute, -5, c.utc) THEN 1 ELSE 0 END AS for_the_sweep
FROM jobguard.notices AS n
CROSS JOIN jobguard.settings AS s
CROSS JOIN jobguard.clock AS c
LEFT JOIN msdb.dbo.sysoperators AS o
    ON LOWER(o.name) = LOWER(n.recipient) AND o.enabled = 1 AND o.email_address IS NOT NULL
WHERE n.delivered_at IS NULL;
