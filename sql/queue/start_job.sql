-- Starts an enabled, idle job at once. Its schedule is on, so nothing is lost by not starting it.
-- No TRY catches Agent's refusal, error 22022, so Agent is asked only when it has no known reason to refuse.
CREATE PROCEDURE jobguard.start_job
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM msdb.jobguard.clock);
    -- Agent switches this option off as it stops.
    IF EXISTS (SELECT 1 FROM sys.configurations WHERE name = N'Agent XPs' AND CAST(value_in_use AS int) = 0) RETURN;
    IF EXISTS (SELECT 1 FROM msdb.dbo.sysjobs WHERE job_id = @job_id AND enabled = 0) RETURN;
    IF EXISTS (
        SELECT 1 FROM msdb.dbo.sysjobactivity
        WHERE job_id = @job_id AND session_id = (SELECT MAX(session_id) FROM msdb.dbo.syssessions)
            AND ISNULL(start_execution_date, run_requested_date) IS NOT NULL AND stop_execution_date IS NULL
    ) RETURN;
    -- Agent takes a moment to show a start that it was asked for, so only the first of several callers asks.
    UPDATE msdb.jobguard.jobs SET start_asked_at = @now
    WHERE job_id = @job_id AND (start_asked_at IS NULL OR ABS(DATEDIFF(second, start_asked_at, @now)) > 30);
    IF @@ROWCOUNT = 0 RETURN;
    BEGIN TRY
        EXEC msdb.jobguard.as_owner @job_id, 'start_job';
    END TRY
    BEGIN CATCH
        PRINT CONCAT(N'The job could not be started now, so it waits for its schedule: ', ERROR_MESSAGE());
    END CATCH;
END;
