CREATE PROCEDURE jobguard.require_sysadmin
    @what nvarchar(100)
AS
BEGIN
    IF ISNULL(IS_SRVROLEMEMBER(N'sysadmin'), 0) = 0
        EXEC jobguard.refuse N'{1} needs a sysadmin login.', @what;
END;
