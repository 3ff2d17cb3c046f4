-- Ends the override of one setting, or the mute that a copy came with. A refusal is added to @message.
CREATE PROCEDURE jobguard.try_to_restore
    @job_id uniqueidentifier,
    @setting varchar(20),
    @message nvarchar(4000) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    BEGIN TRY
        IF EXISTS (SELECT 1 FROM jobguard.overrides WHERE job_id = @job_id AND setting = @setting)
        BEGIN
            BEGIN TRANSACTION;
            EXEC jobguard.lock_job @job_id, 'state';
            EXEC jobguard.restore_settings @job_id, @setting;
            COMMIT;
        END;
        ELSE IF EXISTS (SELECT 1 FROM jobguard.alert_notes WHERE job_id = @job_id AND CHARINDEX(@setting, note) > 0)
            EXEC jobguard.recover_alerts @job_id;
    END TRY
    BEGIN CATCH
        SET @message = CONCAT(@message, N' ', ERROR_MESSAGE());
        IF @@TRANCOUNT > 0 ROLLBACK;
    END CATCH;
END;
