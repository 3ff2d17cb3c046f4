-- Saves a setting's original value and changes it, if it still has the value that the decision saw.
-- The caller holds the job's state lock.
CREATE PROCEDURE jobguard.override_setting
    @job_id uniqueidentifier,
    @setting varchar(20),
    @target int,
    @expect_a int,
    @expect_b int,
    @a int,
    @b int,
    @policy nvarchar(128),
    @changed bit OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now_a int, @now_b int;
    SET @changed = 0;
    EXEC jobguard.read_setting @job_id, @setting, @target, @now_a OUTPUT, @now_b OUTPUT;
    IF @now_a IS NULL OR @now_a <> @expect_a OR @now_b <> @expect_b RETURN;
    IF @setting IN ('schedule_start', 'schedule_enabled') AND (
        NOT EXISTS (SELECT 1 FROM dbo.sysjobschedules WHERE schedule_id = @target AND job_id = @job_id)
        OR EXISTS (SELECT 1 FROM dbo.sysjobschedules WHERE schedule_id = @target AND job_id <> @job_id)
    ) RETURN;

    UPDATE jobguard.overrides
    SET applied_a = @a, applied_b = @b, policy = @policy
    WHERE job_id = @job_id AND setting = @setting AND target = @target;
    IF @@ROWCOUNT = 0
        INSERT jobguard.overrides
            (job_id, setting, target, original_a, original_b, applied_a, applied_b, operator, policy, schedule_name)
        SELECT @job_id, @setting, @target, @now_a, @now_b, @a, @b,
            (SELECT name FROM dbo.sysoperators WHERE id = @now_b AND @setting IN ('email', 'page')), @policy,
            (SELECT name FROM dbo.sysschedules WHERE schedule_id = @target);
    EXEC jobguard.write_setting @job_id, @setting, @target, @a, @b;
    IF @setting IN ('email', 'page') EXEC jobguard.write_alert_note @job_id;
    SET @changed = 1;
END;
