-- The sweep job's second step, which needs no Python. It tells of a failed sweep once, and then daily.
-- A sweep that is run as a service calls it too, with its own @error and no job.
-- A sweep that finished, and has itself told of every fault that it found, needs no more said.
CREATE PROCEDURE jobguard.sweep_failed
    @job_id uniqueidentifier = '00000000-0000-0000-0000-000000000000',
    @error nvarchar(3000) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3), @offset int, @started datetime2(3), @body nvarchar(4000),
        @operator nvarchar(128) = (SELECT operator FROM jobguard.settings);
    EXEC jobguard.require_sysadmin N'A sweep';
    SELECT @now = utc, @offset = offset_minutes FROM jobguard.clock;
    SELECT @started = DATEADD(minute, -@offset, start_execution_date) FROM jobguard.running_jobs WHERE job_id = @job_id;
    SET @body = CONCAT(
        N'The jobguard sweep has failed. Until it works again, a job could lose its jobguard steps unnoticed, and on-demand requests may be delayed. Run `jobguard doctor`. ',
        ISNULL(@error, (SELECT TOP (1) LEFT(message, 3000) FROM dbo.sysjobhistory WHERE job_id = @job_id ORDER BY instance_id DESC))
    );
    BEGIN TRANSACTION;
    UPDATE jobguard.settings SET failure_told_at = @now
    WHERE (swept_well_at IS NULL OR @started IS NULL OR swept_well_at NOT BETWEEN @started AND @now)
        AND (failure_told_at IS NULL OR failure_told_at <= DATEADD(day, -1, @now) OR failure_told_at >= DATEADD(day, 1, @now));
    IF @@ROWCOUNT = 1 EXEC jobguard.add_notice @job_id, N'sweep_failed', @body, @operator;
    COMMIT;
    EXEC jobguard.deliver;
END;
