-- Runs, with skips shown as skips. A run's outcome appears at the next check or sweep.
CREATE VIEW jobguard.history
AS
SELECT j.name AS job, r.started_at, r.ended_at,
    CASE
        WHEN r.result IS NOT NULL THEN r.result
        WHEN r.verdict = 'skip' THEN 'skipped'
        WHEN r.worked = 0 THEN 'guard_error'
        ELSE 'started'
    END AS result,
    CASE j.may_read WHEN 1 THEN r.policy END AS policy,
    CASE j.may_read WHEN 1 THEN r.reason END AS reason,
    r.skip_until,
    CASE j.may_read WHEN 1 THEN r.observed END AS observed,
    r.alerted, r.job_id, r.id AS run_id
FROM jobguard.runs AS r
JOIN jobguard.visible_jobs AS j ON j.job_id = r.job_id;
