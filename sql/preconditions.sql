IF ISNULL(IS_SRVROLEMEMBER(N'sysadmin'), 0) = 0
    THROW 50000, N'Installing jobguard needs a sysadmin login.', 1;
IF OBJECT_ID(N'dbo.sysjobs') IS NULL
    THROW 50000, N'This server has no SQL Server Agent tables in msdb.', 1;
BEGIN TRY
    EXEC (N'DECLARE @rows int = (SELECT COUNT(*) FROM OPENJSON(N''[]''));');
END TRY
BEGIN CATCH
    THROW 50000, N'jobguard needs SQL Server 2016 SP2 or later, with msdb at compatibility level 130 or more.', 1;
END CATCH;
