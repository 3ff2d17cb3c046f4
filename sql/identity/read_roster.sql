-- What jobguard knows beyond the attached jobs: what each successor stands to take over, and the jobs that
-- have no guard. A sysadmin also gets the attached jobs that are gone, not by jobguard's doing, and the open
-- requests that no attached job has.
CREATE PROCEDURE jobguard.read_roster
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @sysadmin int = IS_SRVROLEMEMBER(N'sysadmin');
    SELECT s.job_id, s.same_owner, g.header, g.start_step, g.policy_path, g.launcher, g.paused_until, g.pause_reason,
        g.named_until, g.named_reason, g.sql_header,
        CASE WHEN s.same_owner = 1 THEN g.on_error END AS on_error,
        CASE WHEN s.same_owner = 1 THEN g.proxy END AS proxy,
        CASE WHEN s.same_owner = 1 THEN g.policies ELSE N'[]' END AS policies,
        (SELECT COUNT(*) FROM jobguard.overrides AS o WHERE o.job_id = s.old_id) AS overrides
    FROM jobguard.successors AS s
    JOIN jobguard.visible_jobs AS v ON v.job_id = s.job_id
    JOIN jobguard.jobs AS g ON g.job_id = s.old_id;

    SELECT job_id, job_name, by_choice
    FROM jobguard.unattached
    WHERE @sysadmin = 1 OR job_id IN (SELECT job_id FROM jobguard.visible_jobs);

    SELECT g.job_id, g.last_name, g.gone_since, g.gone_told, g.notify, g.policy_path,
        (SELECT COUNT(*) FROM jobguard.open_requests AS q WHERE q.job_id = g.job_id) AS open_requests
    FROM jobguard.jobs AS g
    WHERE @sysadmin = 1 AND g.last_name IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM dbo.sysjobs AS j WHERE j.job_id = g.job_id)
        AND NOT EXISTS (SELECT 1 FROM jobguard.archives AS a WHERE a.job_id = g.job_id);

    SELECT q.job_id, q.method, q.due_from, CASE WHEN g.job_id IS NULL THEN 0 ELSE 1 END AS was_attached, g.gone_since,
        CASE WHEN EXISTS (SELECT 1 FROM jobguard.told_today AS t WHERE t.job_id = q.job_id AND t.kind = N'stranded')
            THEN 1 ELSE 0 END AS was_told
    FROM (
        SELECT job_id, MIN(method) AS method, MIN(due_from) AS due_from FROM jobguard.open_requests GROUP BY job_id
    ) AS q
    LEFT JOIN jobguard.jobs AS g ON g.job_id = q.job_id
    WHERE @sysadmin = 1 AND (g.job_id IS NULL OR NOT EXISTS (SELECT 1 FROM dbo.sysjobs AS j WHERE j.job_id = q.job_id));
END;
