-- Applies one change of a decision, given as a JSON object, in a transaction of its own.
-- It is dropped if the job's state has moved past @version, because the newer decision stands.
CREATE PROCEDURE jobguard.apply_change
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @op varchar(10), @setting varchar(20), @target int, @expect_a int, @expect_b int, @a int, @b int,
        @policy nvarchar(128), @kind nvarchar(40), @body nvarchar(4000), @recipient nvarchar(128),
        @changed bit = 0, @is_news bit = 1, @start_step int, @extra nvarchar(max);
    SELECT @op = op, @setting = setting, @target = target, @expect_a = expect_a, @expect_b = expect_b, @a = a, @b = b,
        @policy = policy, @kind = kind, @body = body, @recipient = recipient
    FROM OPENJSON(@change) WITH (
        op varchar(10), setting varchar(20), target int, expect_a int, expect_b int, a int, b int,
        policy nvarchar(128), kind nvarchar(40), body nvarchar(4000), recipient nvarchar(128)
    );
    IF @op = 'sleep' EXEC jobguard.sleep @job_id = @job_id;
    IF @op = 'wake' EXEC jobguard.wake @job_id = @job_id;
    IF @op IN ('sleep', 'wake') RETURN;

    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    IF NOT EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id AND version = @version)
        SET @op = 'none';

    IF @op = 'override'
    BEGIN
        EXEC jobguard.override_setting @job_id, @setting, @target, @expect_a, @expect_b, @a, @b, @policy, @changed OUTPUT;
        IF @changed = 1 AND @setting = 'delete_level'
            EXEC jobguard.archive_job @job_id, @is_news OUTPUT;
    END;
    ELSE IF @op = 'restore'
        EXEC jobguard.restore_settings @job_id, @setting, @target;
    ELSE IF @op = 'route'
    BEGIN
        SELECT @target = s.step_id, @extra = s.additional_parameters, @start_step = j.start_step_id
        FROM dbo.sysjobsteps AS s
        JOIN dbo.sysjobs AS j ON j.job_id = s.job_id
        WHERE s.job_id = @job_id AND s.on_fail_action = @expect_a
            AND s.step_name = CASE @setting WHEN 'on_error' THEN N'jobguard verdict' ELSE N'jobguard drain' END;
        IF @start_step IS NOT NULL
        BEGIN
            EXEC jobguard.as_owner @job_id, 'on_fail', @target, @a, @b, @extra;
            -- sp_update_jobstep does not tell Agent to reload the job, and sp_update_job does.
            EXEC jobguard.as_owner @job_id, 'start_step', 0, @start_step;
            IF @setting = 'on_error' UPDATE jobguard.jobs SET error_action = @a WHERE job_id = @job_id;
        END;
    END;
    ELSE IF @op = 'delete' AND NOT EXISTS (SELECT 1 FROM jobguard.running_jobs WHERE job_id = @job_id)
    BEGIN
        EXEC jobguard.archive_job @job_id, @is_news OUTPUT;
        SET @changed = 1;
    END;

    IF @changed = 1 AND @is_news = 1 AND @kind IS NOT NULL
        EXEC jobguard.add_notice @job_id, @kind, @body, @recipient;
    COMMIT;

    -- Agent hears of a deletion at once, and could not be told of a rollback.
    IF @op = 'delete' AND @changed = 1
        EXEC jobguard.as_owner @job_id, 'delete_job';
END;
