-- Gives a job that was scripted during a mute the alerts that its note names, unless it has others by now.
CREATE PROCEDURE jobguard.recover_alerts
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @note nvarchar(max);
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    SELECT @note = note FROM jobguard.alert_notes WHERE job_id = @job_id AND ISJSON(note) = 1;
    INSERT jobguard.overrides (job_id, setting, target, original_a, original_b, applied_a, applied_b, operator)
    SELECT @job_id, setting, 0, level, ISNULL(o.id, -1), level % 2, level % 2 * ISNULL(o.id, -1), operator
    FROM (
        SELECT setting, MAX(CASE level WHEN N'3' THEN 3 ELSE 2 END) AS level, MAX(operator) AS operator
        FROM OPENJSON(ISNULL(@note, N'[]')) WITH (setting nvarchar(20), level nvarchar(20), operator nvarchar(128))
        WHERE setting IN (N'email', N'page') AND operator IS NOT NULL
        GROUP BY setting
    ) AS noted
    LEFT JOIN dbo.sysoperators AS o ON o.name = noted.operator
    WHERE NOT EXISTS (SELECT 1 FROM jobguard.overrides AS v WHERE v.job_id = @job_id AND v.setting = noted.setting);
    IF @@ROWCOUNT > 0
    BEGIN
        EXEC jobguard.forget_lost_alerts @job_id;
        EXEC jobguard.restore_settings @job_id, 'email';
        EXEC jobguard.restore_settings @job_id, 'page';
    END;
    EXEC jobguard.write_alert_note @job_id;
    COMMIT;
END;
