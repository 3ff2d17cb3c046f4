-- The header's second step. It succeeds by consuming a skip recorded for this very run. Anything else is a
-- guard error, which fails the step unless a pause holds the start.
CREATE PROCEDURE jobguard.verdict
    @job_id uniqueidentifier,
    @run_date int,
    @run_time int
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    SET XACT_ABORT ON;
    DECLARE @run_id bigint, @verdict varchar(5), @reason nvarchar(2000), @body nvarchar(4000), @paused bit;
    EXEC jobguard.find_job @job_id;
    -- The commit of a check that has just died may still be under way. If the lock itself is what broke
    -- the check, somebody must still be told.
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state', @required = 0;
    SELECT TOP (1) @run_id = id, @verdict = verdict, @reason = reason
    FROM jobguard.runs
    WHERE job_id = @job_id AND result IS NULL AND run_date = @run_date AND run_time = @run_time
    ORDER BY id DESC;
    UPDATE jobguard.runs SET worked = 0 WHERE id = @run_id AND verdict = 'skip' AND worked IS NULL;
    IF @@ROWCOUNT = 1
    BEGIN
        COMMIT;
        PRINT CONCAT(N'Skipped: ', @reason, N'.');
        RETURN;
    END;

    IF ISNULL(@verdict, '') <> 'error'
        SET @reason = (
            SELECT TOP (1) CASE WHEN step_name = N'jobguard check' THEN LEFT(message, 1500) END
            FROM dbo.sysjobhistory WHERE job_id = @job_id ORDER BY instance_id DESC
        );
    SET @reason = ISNULL(@reason, N'The check gave no verdict. See the output of the step ''jobguard check''.');
    IF NOT EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id) EXEC jobguard.adopt @job_id;
    EXEC jobguard.record_guard_error @job_id, @run_id, @run_date, @run_time, @reason, @paused OUTPUT, @body OUTPUT;
    COMMIT;

    -- No check may come to put back a moved start time, which applies every day, or to end a mute.
    EXEC jobguard.try_to_restore @job_id, 'schedule_start', @body OUTPUT;
    EXEC jobguard.try_to_restore @job_id, 'email', @body OUTPUT;
    EXEC jobguard.try_to_restore @job_id, 'page', @body OUTPUT;
    EXEC jobguard.deliver @job_id;
    IF @paused = 0 EXEC jobguard.refuse N'{1}', @body;
    PRINT CONCAT(N'Skipped by a pause. ', @body);
END;
