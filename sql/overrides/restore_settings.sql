-- Ends a job's overrides, or those of one setting. A person's change stands, and a disabled job stays so.
-- The caller holds the job's state lock.
CREATE PROCEDURE jobguard.restore_settings
    @job_id uniqueidentifier,
    @only_setting varchar(20) = NULL,
    @only_target int = NULL
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @setting varchar(20), @target int, @a int, @b int, @applied_a int, @applied_b int,
        @operator nvarchar(128), @now_a int, @now_b int, @was_muted bit = 0;
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @setting = setting, @target = target, @a = original_a, @b = original_b,
            @applied_a = applied_a, @applied_b = applied_b, @operator = operator
        FROM jobguard.overrides
        WHERE job_id = @job_id AND setting = ISNULL(@only_setting, setting) AND target = ISNULL(@only_target, target);
        IF @@ROWCOUNT = 0 BREAK;
        IF @setting IN ('email', 'page') SET @was_muted = 1;

        EXEC jobguard.read_setting @job_id, @setting, @target, @now_a OUTPUT, @now_b OUTPUT;
        -- A person who edits one half of a moved start has not chosen the other half.
        IF @setting = 'schedule_start'
            SELECT @a = CASE WHEN @now_a = @applied_a THEN @a ELSE @now_a END,
                @b = CASE WHEN @now_b = @applied_b THEN @b ELSE @now_b END,
                @applied_a = @now_a, @applied_b = @now_b;
        IF @setting <> 'enabled' AND @now_a = @applied_a AND @now_b = @applied_b AND (@now_a <> @a OR @now_b <> @b)
            EXEC jobguard.write_setting @job_id, @setting, @target, @a, @b, @operator;
        DELETE jobguard.overrides WHERE job_id = @job_id AND setting = @setting AND target = @target;
    END;
    IF @was_muted = 1 EXEC jobguard.write_alert_note @job_id;
END;
