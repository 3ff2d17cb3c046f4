-- For a T-SQL check that finds the sweep stale. Only a sweep would end a mute or put a moved schedule back, so both
-- are done now. Nothing that fails here changes the start's verdict.
CREATE PROCEDURE jobguard.manage_without_sweep
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @errors nvarchar(4000);
    EXEC jobguard.try_to_restore @job_id, 'schedule_start', @errors OUTPUT;
    EXEC jobguard.try_to_restore @job_id, 'email', @errors OUTPUT;
    EXEC jobguard.try_to_restore @job_id, 'page', @errors OUTPUT;
    BEGIN TRY
        EXEC jobguard.tell_of_stale_sweep @job_id;
        EXEC jobguard.deliver @job_id;
    END TRY
    BEGIN CATCH
        SET @errors = CONCAT(@errors, N' ', ERROR_MESSAGE());
        IF @@TRANCOUNT > 0 ROLLBACK;
    END CATCH;
    IF @errors IS NOT NULL PRINT @errors;
END;
