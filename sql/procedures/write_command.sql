-- Replaces the command of a step, for a sysadmin, and has Agent reload the job.
CREATE PROCEDURE jobguard.write_command
    @job_id uniqueidentifier,
    @step_name nvarchar(128),
    @command nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @job_name nvarchar(128), @start_step int, @step int, @extra nvarchar(max), @code int, @why nvarchar(2000);
    SELECT @job_name = j.name, @start_step = j.start_step_id, @step = s.step_id, @extra = s.additional_parameters
    FROM dbo.sysjobs AS j
    LEFT JOIN dbo.sysjobsteps AS s ON s.job_id = j.job_id AND s.step_name = @step_name
    WHERE j.job_id = @job_id;
    IF @step IS NULL
        EXEC jobguard.refuse N'The job ''{1}'' has no step ''{2}''. Put it back, or delete the job.', @job_name, @step_name;
    BEGIN TRY
        EXEC @code = dbo.sp_update_jobstep @job_id = @job_id, @step_id = @step, @command = @command,
            @additional_parameters = @extra;
    END TRY
    BEGIN CATCH
        SET @why = ERROR_MESSAGE();
    END CATCH;
    IF ISNULL(@code, 1) <> 0 EXEC jobguard.refuse N'Agent refused to change the job ''{1}''. {2}', @job_name, @why;
    -- sp_update_jobstep does not tell Agent to reload the job, and sp_update_job does.
    EXEC jobguard.as_owner @job_id, 'start_step', 0, @start_step;
END;
