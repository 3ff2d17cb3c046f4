-- The jobs that the caller may look at.
CREATE VIEW jobguard.visible_jobs
AS
SELECT j.job_id, j.name, j.enabled
FROM msdb.dbo.sysjobs AS j
WHERE IS_SRVROLEMEMBER(N'sysadmin') = 1
    OR IS_MEMBER(N'jobguard_reader') = 1
    OR EXISTS (SELECT 1 FROM jobguard.my_jobs AS m WHERE m.job_id = j.job_id);
