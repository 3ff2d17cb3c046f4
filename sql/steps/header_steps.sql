-- The steps that have the names of jobguard's, and whether each still holds nothing but a command of jobguard's.
CREATE VIEW jobguard.header_steps
AS
SELECT job_id, step_id, step_name, subsystem,
    CASE
        WHEN step_name = N'jobguard verdict' THEN CASE
            WHEN text LIKE N'DECLARE @job_id%EXEC jobguard.verdict %(STRTTM));' THEN 1
            WHEN text LIKE N'DECLARE @job_id%EXEC jobguard.verdict %(STRTTM)); -- jobguard has muted: %}]' THEN 1
            ELSE 0
        END
        WHEN step_name = N'jobguard check' AND text LIKE N'DECLARE @job_id%EXEC jobguard._check_ %(STRTTM));' THEN 1
        WHEN text NOT LIKE N'"%" -I -X utf8 -m jobguard %' THEN 0
        WHEN text LIKE N'%))' OR text LIKE N'%-certificate' OR text LIKE N'% --policies "%"' THEN 1
        ELSE 0
    END AS is_ours,
    CASE WHEN text LIKE N'DECLARE %' THEN 1 ELSE 0 END AS is_sql,
    CASE WHEN text = N'' THEN 1 ELSE 0 END AS is_empty
FROM (
    SELECT job_id, step_id, step_name, subsystem,
        LTRIM(RTRIM(REPLACE(REPLACE(ISNULL(command, N''), NCHAR(13), N' '), NCHAR(10), N' '))) AS text
    FROM msdb.dbo.sysjobsteps
    WHERE step_name IN (N'jobguard check', N'jobguard verdict', N'jobguard drain')
) AS steps;
