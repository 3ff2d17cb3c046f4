-- Gives up the muted alerts whose operator has been deleted, so that they do not keep a job from leaving.
-- The caller holds the job's state lock.
CREATE PROCEDURE jobguard.forget_lost_alerts
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @setting varchar(20), @body nvarchar(4000);
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @setting = v.setting,
            @body = CONCAT(N'The operator ''', v.operator, N''' no longer exists, so the job''s ', v.setting,
                N' alert was not restored. Give the job another operator.')
        FROM jobguard.overridden AS v
        WHERE v.job_id = @job_id AND v.setting IN ('email', 'page')
            AND NOT EXISTS (SELECT 1 FROM dbo.sysoperators AS o WHERE o.name = v.operator);
        IF @@ROWCOUNT = 0 RETURN;
        DELETE jobguard.overrides WHERE job_id = @job_id AND setting = @setting;
        EXEC jobguard.write_alert_note @job_id;
        EXEC jobguard.add_notice @job_id, N'effect_failed', @body;
        PRINT @body;
    END;
END;
