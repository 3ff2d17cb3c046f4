-- The header's second step. It succeeds only by consuming a skip recorded for this very run.
-- Anything else is a guard error: it is recorded, told once per incident, and raised.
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
    DECLARE @run_id bigint, @verdict varchar(5), @reason nvarchar(2000), @works bit = 0,
        @now datetime2(3), @offset int, @incident datetime2(3), @notify nvarchar(128), @body nvarchar(4000);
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
    SELECT @works = 1 FROM dbo.sysjobsteps
    WHERE job_id = @job_id AND step_name = N'jobguard verdict' AND on_fail_action IN (3, 4);
    SELECT @now = utc, @offset = offset_minutes FROM jobguard.clock;

    SELECT @incident = incident_since, @notify = notify FROM jobguard.jobs WHERE job_id = @job_id;
    IF @@ROWCOUNT = 0
        EXEC jobguard.refuse N'This job has jobguard''s steps but is not attached. Run `jobguard attach` on it.';
    UPDATE jobguard.jobs
    SET version = version + 1, incident_since = ISNULL(incident_since, @now),
        run_once = CASE WHEN @works = 1 THEN 0 ELSE run_once END
    WHERE job_id = @job_id;
    UPDATE jobguard.runs SET verdict = 'error', worked = @works, reason = @reason WHERE id = @run_id;
    IF @@ROWCOUNT = 0
        INSERT jobguard.runs (job_id, started_at, run_date, run_time, verdict, worked, reason)
        VALUES (
            @job_id,
            DATEADD(second, @run_time / 10000 * 3600 + @run_time / 100 % 100 * 60 + @run_time % 100 - @offset * 60,
                CAST(CAST(@run_date AS char(8)) AS datetime2(3))),
            @run_date, @run_time, 'error', @works, @reason
        );
    SET @body = CONCAT(N'The guard is broken, so until it is fixed the job ',
        CASE WHEN @works = 1 THEN N'runs unchecked. ' ELSE N'fails without doing its work. ' END, @reason);
    IF @incident IS NULL EXEC jobguard.add_notice @job_id, N'guard_error', @body, @notify;
    COMMIT;

    -- A moved start time applies every day, and no check may come to put it back.
    BEGIN TRY
        IF EXISTS (SELECT 1 FROM jobguard.overrides WHERE job_id = @job_id AND setting = 'schedule_start')
        BEGIN
            BEGIN TRANSACTION;
            EXEC jobguard.lock_job @job_id, 'state';
            EXEC jobguard.restore_settings @job_id, 'schedule_start';
            COMMIT;
        END;
    END TRY
    BEGIN CATCH
        SET @body = CONCAT(@body, N' ', ERROR_MESSAGE());
        IF @@TRANCOUNT > 0 ROLLBACK;
    END CATCH;
    EXEC jobguard.deliver @job_id;
    EXEC jobguard.refuse N'{1}', @body;
END;
