-- Rows of earlier Agent sessions stay open for ever, so only the newest session counts.
CREATE VIEW jobguard.running_jobs
AS
SELECT job_id, start_execution_date
FROM msdb.dbo.sysjobactivity
WHERE session_id = (SELECT MAX(session_id) FROM msdb.dbo.syssessions)
    AND start_execution_date IS NOT NULL
    AND stop_execution_date IS NULL;
