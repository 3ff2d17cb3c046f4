-- Changes what follows the failure of the verdict step or the drain step, unless a person has done so meanwhile.
CREATE PROCEDURE jobguard.change_route
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @step_name nvarchar(128), @expect int, @action int, @target int, @is_current bit, @step int,
        @extra nvarchar(max), @start_step int;
    SELECT @step_name = step_name, @expect = expect_a, @action = a, @target = b
    FROM OPENJSON(@change) WITH (step_name nvarchar(128), expect_a int, a int, b int);
    BEGIN TRANSACTION;
    EXEC jobguard.lock_decision @job_id, @version, @is_current OUTPUT;
    SELECT @step = s.step_id, @extra = s.additional_parameters, @start_step = j.start_step_id
    FROM dbo.sysjobsteps AS s
    JOIN dbo.sysjobs AS j WITH (UPDLOCK) ON j.job_id = s.job_id
    WHERE s.job_id = @job_id AND s.step_name = @step_name AND s.on_fail_action = @expect;
    IF @is_current = 1 AND @step IS NOT NULL
    BEGIN
        EXEC jobguard.as_owner @job_id, 'on_fail', @step, @action, @target, @extra;
        -- sp_update_jobstep does not tell Agent to reload the job, and sp_update_job does.
        EXEC jobguard.as_owner @job_id, 'start_step', 0, @start_step;
        IF @step_name = N'jobguard verdict' UPDATE jobguard.jobs SET error_action = @action WHERE job_id = @job_id;
    END;
    COMMIT;
END;
