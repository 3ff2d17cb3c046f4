-- Starts an enabled, idle job at once. Its schedule is on, so nothing is lost if Agent says no.
CREATE PROCEDURE jobguard.start_job
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    IF EXISTS (SELECT 1 FROM msdb.dbo.sysjobs WHERE job_id = @job_id AND enabled = 0)
        OR EXISTS (SELECT 1 FROM msdb.jobguard.running_jobs WHERE job_id = @job_id)
        RETURN;
    BEGIN TRY
        EXEC msdb.jobguard.as_owner @job_id, 'start_job';
    END TRY
    BEGIN CATCH
        PRINT CONCAT(N'The job waits for its schedule: ', ERROR_MESSAGE());
    END CATCH;
END;
