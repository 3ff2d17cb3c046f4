-- Records who changed a row. A policy can name a program, so even msdb's db_datawriter may not write one.
CREATE TRIGGER jobguard.stamp_windows ON jobguard.windows AFTER INSERT, UPDATE, DELETE
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.require_sysadmin N'Changing policies';
    UPDATE jobguard.windows
    SET changed_by = ORIGINAL_LOGIN(), changed_at = SYSUTCDATETIME()
    WHERE id IN (SELECT id FROM inserted);
END;
