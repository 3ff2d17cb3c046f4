-- Each policy that selects a job, where it came from, and how the job's latest start was judged.
CREATE VIEW jobguard.explain
AS
SELECT j.name AS job, p.name AS policy, p.source, p.definition,
    r.started_at AS last_start, r.verdict AS last_verdict, r.policy AS decided_by, r.reason, r.skip_until,
    r.observed, g.job_id
FROM jobguard.jobs AS g
JOIN jobguard.visible_jobs AS j ON j.job_id = g.job_id
OUTER APPLY OPENJSON(g.policies)
    WITH (name nvarchar(128), source nvarchar(1000), definition nvarchar(max) AS JSON) AS p
OUTER APPLY (
    SELECT TOP (1) started_at, verdict, policy, reason, skip_until, observed
    FROM jobguard.runs
    WHERE job_id = g.job_id
    ORDER BY started_at DESC
) AS r;
