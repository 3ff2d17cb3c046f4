-- Switches the schedule of a method's job on. Call it after committing a request.
-- Inside a transaction, as in a trigger, it does nothing: a wake there could be undone, and an error would undo the
-- caller's work. Nor does it for a login that may only submit. The next sweep then starts the job.
CREATE PROCEDURE jobguard.wake
    @method nvarchar(max) = NULL,
    @start_now bit = 0,
    @job_id uniqueidentifier = NULL
AS
BEGIN
    SET NOCOUNT ON;
    IF @@TRANCOUNT > 0 RETURN;
    SET IMPLICIT_TRANSACTIONS OFF;
    SET XACT_ABORT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @may_act bit = 1;
    IF @job_id IS NULL
        EXEC msdb.jobguard.find_method @method OUTPUT, @job_id OUTPUT, @may_act OUTPUT;
    ELSE
        EXEC msdb.jobguard.find_job @job_id;
    IF @may_act = 0 RETURN;

    BEGIN TRANSACTION;
    EXEC msdb.jobguard.lock_job @job_id, 'queue', 'Shared';
    EXEC msdb.jobguard.switch_queue @job_id, 1;
    COMMIT;
    SET XACT_ABORT OFF;
    IF @start_now = 1 EXEC msdb.jobguard.start_job @job_id;
END;
