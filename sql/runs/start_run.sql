-- Starts a job for the sweep, whose decision @version has recorded that it will. It does nothing if there has been
-- another decision or another run since, or if a place that the job needs has been taken. Returns whether it asked.
CREATE PROCEDURE jobguard.start_run
    @job_id uniqueidentifier,
    @version int,
    @last_run_date int,
    @last_run_time int,
    @places nvarchar(max) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @goes bit;
    EXEC jobguard.require_sysadmin N'A sweep';
    BEGIN TRANSACTION;
    EXEC jobguard.lock_decision @job_id, @version, @goes OUTPUT;
    IF (SELECT is_down FROM jobguard.agent_service) = 1
        OR EXISTS (SELECT 1 FROM jobguard.running_jobs WHERE job_id = @job_id)
        OR EXISTS (SELECT 1 FROM dbo.sysjobs WHERE job_id = @job_id AND enabled = 0)
        OR EXISTS (
            SELECT 1 FROM dbo.sysjobservers
            WHERE job_id = @job_id AND server_id = 0 AND last_run_outcome IN (0, 1, 3)
                AND (last_run_date <> @last_run_date OR last_run_time <> @last_run_time)
        )
        SET @goes = 0;
    IF @goes = 1 AND @places IS NOT NULL EXEC jobguard.take_places @job_id, @places, @goes OUTPUT;
    COMMIT;
    SET XACT_ABORT OFF;
    SELECT CAST(@goes AS int) AS answer;
    IF @goes = 1 EXEC jobguard.start_job @job_id;
END;
