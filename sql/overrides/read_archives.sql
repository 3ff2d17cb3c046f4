-- Deleted jobs, newest first, with what their owner, operators and schedules are today.
CREATE PROCEDURE jobguard.read_archives
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.require_sysadmin N'Restoring a job';
    SELECT a.job_name, a.archived_at, SUSER_SNAME(a.owner_sid) AS owner, a.owner_was_sysadmin,
        a.job, a.steps, a.schedules, a.alerts
    FROM jobguard.archives AS a
    WHERE NOT EXISTS (SELECT 1 FROM dbo.sysjobs AS j WHERE j.job_id = a.job_id)
    ORDER BY a.archived_at DESC;

    SELECT 'operator' AS kind, name, id FROM dbo.sysoperators
    UNION ALL SELECT 'category', name, category_id FROM dbo.syscategories WHERE category_class = 1
    UNION ALL SELECT 'schedule', name, schedule_id FROM dbo.sysschedules
    UNION ALL SELECT 'alert', name, id FROM dbo.sysalerts WHERE job_id = '00000000-0000-0000-0000-000000000000';
END;
