-- Ends the override of a setting.
CREATE PROCEDURE jobguard.change_restore
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @setting varchar(20), @target int, @is_current bit;
    SELECT @setting = setting, @target = target FROM OPENJSON(@change) WITH (setting varchar(20), target int);
    BEGIN TRANSACTION;
    EXEC jobguard.lock_decision @job_id, @version, @is_current OUTPUT;
    IF @is_current = 1 EXEC jobguard.restore_settings @job_id, @setting, @target;
    COMMIT;
END;
