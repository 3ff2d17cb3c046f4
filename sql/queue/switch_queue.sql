-- Switches an on-demand job's schedule on or off, unless it is so already.
-- One that another job has come to share is never switched off.
CREATE PROCEDURE jobguard.switch_queue
    @job_id uniqueidentifier,
    @on int
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @schedule_id int;
    SELECT @schedule_id = s.schedule_id
    FROM msdb.jobguard.jobs AS g
    JOIN msdb.dbo.sysschedules AS s ON s.schedule_id = g.schedule_id
    WHERE g.job_id = @job_id AND s.enabled <> @on;
    IF @schedule_id IS NULL RETURN;
    IF @on = 0 AND EXISTS (SELECT 1 FROM msdb.dbo.sysjobschedules WHERE schedule_id = @schedule_id AND job_id <> @job_id)
        RETURN;

    EXEC msdb.jobguard.as_owner @job_id, 'schedule_enabled', @schedule_id, @on;
    IF EXISTS (SELECT 1 FROM msdb.dbo.sysschedules WHERE schedule_id = @schedule_id AND enabled <> @on)
        EXEC msdb.jobguard.refuse N'Agent did not switch the job''s schedule.';
END;
