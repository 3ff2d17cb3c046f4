-- Saves a setting and changes it. A job that is to delete itself is archived first.
CREATE PROCEDURE jobguard.change_override
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @setting varchar(20), @target int, @expect_a int, @expect_b int, @a int, @b int, @policy nvarchar(128),
        @is_current bit, @is_news bit = 0;
    SELECT @setting = setting, @target = target, @expect_a = expect_a, @expect_b = expect_b, @a = a, @b = b, @policy = policy
    FROM OPENJSON(@change)
        WITH (setting varchar(20), target int, expect_a int, expect_b int, a int, b int, policy nvarchar(128));
    BEGIN TRANSACTION;
    EXEC jobguard.lock_decision @job_id, @version, @is_current OUTPUT;
    IF @is_current = 1
        EXEC jobguard.override_setting @job_id, @setting, @target, @expect_a, @expect_b, @a, @b, @policy, @is_news OUTPUT;
    IF @is_news = 1 AND @setting = 'delete_level' EXEC jobguard.archive_job @job_id, @is_news OUTPUT;
    IF @is_news = 1 EXEC jobguard.tell_of_change @job_id, @change;
    COMMIT;
END;
