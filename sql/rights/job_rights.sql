-- Whether the caller may act for each job (as a sysadmin, as the owner, or as one who may become the owner), and
-- whether it may look at it. A caller's own predicate can run before a view's filter, and a conversion error prints
-- the value, so a view that is granted to anybody also passes each column of text through a CASE on one of these.
CREATE VIEW jobguard.job_rights
AS
SELECT job_id, name, owner_sid, enabled, may_act,
    CASE
        WHEN may_act = 1 THEN 1
        ELSE (SELECT HAS_PERMS_BY_NAME(N'msdb.jobguard.reader_right', N'OBJECT', N'SELECT'))
    END AS may_read
FROM (
    SELECT job_id, name, owner_sid, enabled,
        CASE
            WHEN (SELECT IS_SRVROLEMEMBER(N'sysadmin')) = 1 THEN 1
            WHEN owner_sid = SUSER_SID() THEN 1
            WHEN SUSER_SNAME(owner_sid) IS NULL THEN 0
            ELSE HAS_PERMS_BY_NAME(QUOTENAME(SUSER_SNAME(owner_sid)), N'LOGIN', N'IMPERSONATE')
        END AS may_act
    FROM msdb.dbo.sysjobs
) AS jobs;
