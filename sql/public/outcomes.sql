-- What each run in Agent's history came to, from the moment that it ends. Agent itself calls a skip a success.
CREATE VIEW jobguard.outcomes
AS
SELECT j.name AS job,
    CASE
        WHEN h.run_status = 3 THEN 'cancelled'
        WHEN h.run_status = 1 AND work.was_done = 0 THEN 'skipped'
        WHEN h.run_status = 1 THEN 'succeeded'
        WHEN work.was_done = 0 THEN 'guard_error'
        ELSE 'failed'
    END AS result,
    h.run_date, h.run_time, h.run_duration, h.job_id, h.instance_id
FROM msdb.dbo.sysjobhistory AS h
JOIN jobguard.visible_jobs AS j ON j.job_id = h.job_id
OUTER APPLY (
    SELECT TOP (1) p.step_id, p.step_name
    FROM msdb.dbo.sysjobhistory AS p
    WHERE p.job_id = h.job_id AND p.instance_id < h.instance_id
    ORDER BY p.instance_id DESC
) AS last_step
CROSS APPLY (
    SELECT CASE
        WHEN last_step.step_id > 0 AND last_step.step_name IN (N'jobguard check', N'jobguard verdict') THEN 0
        WHEN last_step.step_id > 0 THEN 1
        -- Agent's limit on history can take a run's steps and leave its outcome.
        WHEN EXISTS (
            SELECT 1 FROM jobguard.runs AS r
            WHERE r.job_id = h.job_id AND r.run_date = h.run_date AND r.run_time = h.run_time AND r.worked = 0
        ) THEN 0
        ELSE 1
    END AS was_done
) AS work
WHERE h.step_id = 0 AND h.run_status IN (0, 1, 3);
