-- Each policy that selects a job, where it came from, and how the job's latest start was judged.
CREATE VIEW jobguard.explain
AS
SELECT j.name AS job,
    CASE j.may_read WHEN 1 THEN p.name END AS policy,
    CASE j.may_read WHEN 1 THEN p.source END AS source,
    CASE j.may_read WHEN 1 THEN p.definition END AS definition,
    r.started_at AS last_start, r.verdict AS last_verdict,
    CASE j.may_read WHEN 1 THEN r.policy END AS decided_by,
    CASE j.may_read WHEN 1 THEN r.reason END AS reason,
    r.skip_until,
    CASE j.may_read WHEN 1 THEN r.observed END AS observed,
    g.job_id,
    CASE j.may_read WHEN 1 THEN o.shut_by END AS shut_by,
    o.next_open, o.next_work, o.timetable_ends
FROM jobguard.jobs AS g
JOIN jobguard.visible_jobs AS j ON j.job_id = g.job_id
LEFT JOIN jobguard.outlook AS o ON o.job_id = g.job_id
OUTER APPLY OPENJSON(g.policies)
    WITH (name nvarchar(128), source nvarchar(1000), definition nvarchar(max) AS JSON) AS p
OUTER APPLY (
    SELECT TOP (1) started_at, verdict, policy, reason, skip_until, observed
    FROM jobguard.runs
    WHERE job_id = g.job_id
    ORDER BY started_at DESC
) AS r;
