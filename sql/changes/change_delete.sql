-- Archives an idle job and deletes it.
CREATE PROCEDURE jobguard.change_delete
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @is_current bit, @is_news bit = 0;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_decision @job_id, @version, @is_current OUTPUT;
    IF @is_current = 0 OR EXISTS (SELECT 1 FROM jobguard.running_jobs WHERE job_id = @job_id)
    BEGIN
        COMMIT;
        RETURN;
    END;
    EXEC jobguard.archive_job @job_id, @is_news OUTPUT;
    IF @is_news = 1 EXEC jobguard.tell_of_change @job_id, @change;
    COMMIT;
    -- Agent hears of a deletion at once, and could not be told of a rollback.
    EXEC jobguard.as_owner @job_id, 'delete_job';
END;
