-- Changes a setting as its owner and reads it back, since some of Agent's refusals are silent.
CREATE PROCEDURE jobguard.write_setting
    @job_id uniqueidentifier,
    @setting varchar(20),
    @target int,
    @a int,
    @b int,
    @operator nvarchar(128) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @level int = @a, @now_a int, @now_b int;
    -- Agent refuses level 0 while there is an operator, but an empty name clears both.
    IF @setting IN ('email', 'page') AND @b = 0
        SELECT @level = NULL, @operator = N'';
    ELSE IF @setting IN ('email', 'page')
    BEGIN
        SELECT @operator = name FROM dbo.sysoperators WHERE id = @b;
        SET @b = (SELECT id FROM dbo.sysoperators WHERE name = @operator);
        IF @b IS NULL
            EXEC jobguard.refuse
                N'The operator ''{1}'' no longer exists. Create it again, or give the job another.', @operator;
    END;

    EXEC jobguard.as_owner @job_id, @setting, @target, @level, @b, @operator;
    EXEC jobguard.read_setting @job_id, @setting, @target, @now_a OUTPUT, @now_b OUTPUT;
    IF @now_a IS NULL OR @now_a <> @a OR @now_b <> @b
        EXEC jobguard.refuse N'Agent did not take the change ''{1}''.', @setting;
END;
