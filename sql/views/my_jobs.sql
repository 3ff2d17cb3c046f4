-- The jobs that the caller may act for: as a sysadmin, as the owner, or as one who may become the owner.
CREATE VIEW jobguard.my_jobs
AS
SELECT job_id, name, owner_sid, enabled
FROM msdb.dbo.sysjobs
WHERE CASE
    WHEN owner_sid = SUSER_SID() OR IS_SRVROLEMEMBER(N'sysadmin') = 1 THEN 1
    WHEN SUSER_SNAME(owner_sid) IS NULL THEN 0
    ELSE HAS_PERMS_BY_NAME(QUOTENAME(SUSER_SNAME(owner_sid)), N'LOGIN', N'IMPERSONATE')
END = 1;
