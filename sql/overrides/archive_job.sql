-- Saves a job's whole definition, as its owner set it up. It is read from Agent's tables and never from
-- the caller, so that an owner cannot have `undelete` create steps that Agent would have refused them.
CREATE PROCEDURE jobguard.archive_job
    @job_id uniqueidentifier,
    @is_news bit OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @job nvarchar(max), @steps nvarchar(max),
        @schedules nvarchar(max), @alerts nvarchar(max), @owner nvarchar(128), @owner_is_sysadmin int;
    -- No request changes under this lock, and one whose submitter has yet to commit counts too.
    EXEC jobguard.lock_job @job_id, 'queue';
    IF EXISTS (SELECT 1 FROM jobguard.requests WITH (READUNCOMMITTED) WHERE job_id = @job_id AND finished_at IS NULL)
        EXEC jobguard.refuse N'The job has open requests, so it is not deleted.';
    IF EXISTS (SELECT 1 FROM dbo.sysmaintplan_subplans WHERE job_id = @job_id)
        EXEC jobguard.refuse N'The job belongs to a maintenance plan, so it is not deleted.';
    SELECT @owner = SUSER_SNAME(owner_sid) FROM dbo.sysjobs WHERE job_id = @job_id;
    EXEC jobguard.is_sysadmin @owner, @owner_is_sysadmin OUTPUT;
    EXEC jobguard.forget_lost_alerts @job_id;
    EXEC jobguard.restore_settings @job_id, 'email';
    EXEC jobguard.restore_settings @job_id, 'page';
    EXEC jobguard.restore_settings @job_id, 'schedule_start';
    EXEC jobguard.restore_settings @job_id, 'schedule_enabled';

    SET @job = (
        SELECT j.name, j.description, j.start_step_id, g.start_step AS own_start_step, c.name AS category_name,
            j.notify_level_eventlog, j.notify_level_email, j.notify_level_page, j.notify_level_netsend,
            e.name AS notify_email_operator_name, p.name AS notify_page_operator_name,
            n.name AS notify_netsend_operator_name, ISNULL(v.original_a, j.delete_level) AS delete_level
        FROM dbo.sysjobs AS j
        JOIN jobguard.jobs AS g ON g.job_id = j.job_id
        LEFT JOIN dbo.syscategories AS c ON c.category_id = j.category_id
        LEFT JOIN dbo.sysoperators AS e ON e.id = j.notify_email_operator_id
        LEFT JOIN dbo.sysoperators AS p ON p.id = j.notify_page_operator_id
        LEFT JOIN dbo.sysoperators AS n ON n.id = j.notify_netsend_operator_id
        LEFT JOIN jobguard.overrides AS v ON v.job_id = j.job_id AND v.setting = 'delete_level'
        WHERE j.job_id = @job_id
        FOR JSON PATH
    );
    SET @steps = (
        SELECT s.step_id, s.step_name, s.subsystem, s.command, s.flags, s.additional_parameters,
            s.cmdexec_success_code, s.on_success_action, s.on_success_step_id, s.on_fail_action, s.on_fail_step_id,
            s.server, s.database_name, s.database_user_name, s.retry_attempts, s.retry_interval, s.os_run_priority,
            s.output_file_name, x.name AS proxy_name
        FROM dbo.sysjobsteps AS s
        LEFT JOIN dbo.sysproxies AS x ON x.proxy_id = s.proxy_id
        WHERE s.job_id = @job_id
        FOR JSON PATH
    );
    SET @schedules = (
        SELECT s.schedule_id, s.name, s.enabled, s.freq_type, s.freq_interval, s.freq_subday_type,
            s.freq_subday_interval, s.freq_relative_interval, s.freq_recurrence_factor, s.active_start_date,
            s.active_end_date, s.active_start_time, s.active_end_time
        FROM dbo.sysjobschedules AS l
        JOIN dbo.sysschedules AS s ON s.schedule_id = l.schedule_id
        WHERE l.job_id = @job_id
        FOR JSON PATH
    );
    SET @alerts = (SELECT name FROM dbo.sysalerts WHERE job_id = @job_id FOR JSON PATH);

    SET @is_news = CASE WHEN EXISTS (
        SELECT 1 FROM jobguard.archives WHERE job_id = @job_id AND archived_at > DATEADD(day, -1, @now)
    ) THEN 0 ELSE 1 END;
    DELETE jobguard.archives WHERE job_id = @job_id;
    INSERT jobguard.archives (job_id, job_name, archived_at, owner_sid, owner_was_sysadmin, job, steps, schedules, alerts)
    SELECT job_id, name, @now, owner_sid, ISNULL(@owner_is_sysadmin, 0), @job, @steps, @schedules, @alerts
    FROM dbo.sysjobs
    WHERE job_id = @job_id;
END;
