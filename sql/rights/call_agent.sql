-- Makes one change through Agent's own procedures, as the caller, whose rights Agent checks.
CREATE PROCEDURE jobguard.call_agent
    @job_id uniqueidentifier,
    @setting varchar(20),
    @target int,
    @a int,
    @b int,
    @text nvarchar(max),
    @fail_action int,
    @fail_step int
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @code int;
    IF @setting = 'email'
        EXEC @code = msdb.dbo.sp_update_job @job_id = @job_id, @notify_level_email = @a, @notify_email_operator_name = @text;
    ELSE IF @setting = 'page'
        EXEC @code = msdb.dbo.sp_update_job @job_id = @job_id, @notify_level_page = @a, @notify_page_operator_name = @text;
    ELSE IF @setting = 'enabled'
        EXEC @code = msdb.dbo.sp_update_job @job_id = @job_id, @enabled = @a;
    ELSE IF @setting = 'delete_level'
        EXEC @code = msdb.dbo.sp_update_job @job_id = @job_id, @delete_level = @a;
    ELSE IF @setting = 'start_step'
        EXEC @code = msdb.dbo.sp_update_job @job_id = @job_id, @start_step_id = @a;
    ELSE IF @setting = 'description'
        EXEC @code = msdb.dbo.sp_update_job @job_id = @job_id, @description = @text;
    ELSE IF @setting = 'command'
        EXEC @code = msdb.dbo.sp_update_jobstep @job_id = @job_id, @step_id = @target, @command = @text;
    ELSE IF @setting = 'schedule_start'
        EXEC @code = msdb.dbo.sp_update_schedule @schedule_id = @target, @active_start_date = @a, @active_start_time = @b;
    ELSE IF @setting = 'schedule_enabled'
        EXEC @code = msdb.dbo.sp_update_schedule @schedule_id = @target, @enabled = @a;
    ELSE IF @setting = 'routes'
        EXEC @code = msdb.dbo.sp_update_jobstep @job_id = @job_id, @step_id = @target,
            @on_success_action = @a, @on_success_step_id = @b, @on_fail_action = @fail_action,
            @on_fail_step_id = @fail_step, @additional_parameters = @text;
    ELSE IF @setting = 'on_fail'
        EXEC @code = msdb.dbo.sp_update_jobstep @job_id = @job_id, @step_id = @target,
            @on_fail_action = @a, @on_fail_step_id = @b, @additional_parameters = @text;
    ELSE IF @setting = 'delete_step'
        EXEC @code = msdb.dbo.sp_delete_jobstep @job_id = @job_id, @step_id = @target;
    ELSE IF @setting = 'delete_job'
        EXEC @code = msdb.dbo.sp_delete_job @job_id = @job_id;
    ELSE IF @setting = 'start_job'
        EXEC @code = msdb.dbo.sp_start_job @job_id = @job_id, @output_flag = 0;
    ELSE IF @setting = 'stop_job'
        EXEC @code = msdb.dbo.sp_stop_job @job_id = @job_id;
    IF ISNULL(@code, 1) <> 0
        EXEC msdb.jobguard.refuse N'Agent refused the change ''{1}''.', @setting;
END;
