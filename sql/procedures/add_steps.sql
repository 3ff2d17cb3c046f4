-- Puts jobguard's steps in front of a job's own, which start at @start_step, and routes them all.
-- After a drain that is @drain_optional, the job's own steps follow even if it fails.
CREATE PROCEDURE jobguard.add_steps
    @job_id uniqueidentifier,
    @start_step int,
    @check_command nvarchar(max),
    @verdict_command nvarchar(max),
    @drain_command nvarchar(max),
    @proxy_name nvarchar(128),
    @error_action int,
    @drain_optional bit
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @added int = CASE WHEN @drain_command IS NULL THEN 2 ELSE 3 END, @code int, @own int, @work int,
        @routes nvarchar(max);
    IF EXISTS (SELECT 1 FROM dbo.sysjobsteps WHERE job_id = @job_id) SET @own = @start_step + @added;
    SET @work = CASE WHEN @drain_command IS NULL THEN @own ELSE 3 END;
    IF @own IS NULL SET @drain_optional = 0;
    -- The actions are 1 quit with success, 2 quit with failure, 3 next step and 4 go to a step.
    SET @routes = (
        SELECT step_id, success_action, success_step, fail_action, fail_step
        FROM (
            SELECT 1 AS step_id, 4 AS success_action, @work AS success_step, 3 AS fail_action, 0 AS fail_step
            UNION ALL
            SELECT 2, 1, 0, @error_action, CASE @error_action WHEN 4 THEN @work ELSE 0 END
            UNION ALL
            SELECT 3, CASE WHEN @own IS NULL THEN 1 ELSE 4 END, ISNULL(@own, 0),
                CASE @drain_optional WHEN 1 THEN 4 ELSE 2 END, CASE @drain_optional WHEN 1 THEN @own ELSE 0 END
            WHERE @drain_command IS NOT NULL
            UNION ALL
            SELECT step_id + @added,
                on_success_action, CASE WHEN on_success_step_id > 0 THEN on_success_step_id + @added ELSE 0 END,
                on_fail_action, CASE WHEN on_fail_step_id > 0 THEN on_fail_step_id + @added ELSE 0 END
            FROM dbo.sysjobsteps
            WHERE job_id = @job_id
        ) AS wanted
        FOR JSON PATH
    );

    EXEC @code = dbo.sp_add_jobstep @job_id = @job_id, @step_id = 1, @step_name = N'jobguard check',
        @subsystem = N'CmdExec', @command = @check_command, @proxy_name = @proxy_name;
    IF @code = 0
        EXEC @code = dbo.sp_add_jobstep @job_id = @job_id, @step_id = 2, @step_name = N'jobguard verdict',
            @subsystem = N'TSQL', @database_name = N'msdb', @command = @verdict_command;
    IF @code = 0 AND @drain_command IS NOT NULL
        EXEC @code = dbo.sp_add_jobstep @job_id = @job_id, @step_id = 3, @step_name = N'jobguard drain',
            @subsystem = N'CmdExec', @command = @drain_command, @proxy_name = @proxy_name;
    IF ISNULL(@code, 1) <> 0 EXEC jobguard.refuse N'Agent refused one of jobguard''s steps, so nothing was changed.';
    EXEC jobguard.write_routes @job_id, @routes;
    EXEC jobguard.as_owner @job_id, 'start_step', 0, 1;
END;
