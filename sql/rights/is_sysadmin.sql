-- Whether a login is a sysadmin; NULL if that cannot be found out. IS_SRVROLEMEMBER has no answer for a Windows
-- account that gets in through a group, so a sysadmin asks again as that account, as Agent does.
CREATE PROCEDURE jobguard.is_sysadmin
    @login nvarchar(128),
    @answer int OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT OFF;
    SET @answer = CASE WHEN @login = SUSER_SNAME() THEN IS_SRVROLEMEMBER(N'sysadmin') ELSE IS_SRVROLEMEMBER(N'sysadmin', @login) END;
    IF @answer IS NOT NULL OR @login IS NULL OR IS_SRVROLEMEMBER(N'sysadmin') = 0 RETURN;
    BEGIN TRY
        EXEC sp_executesql N'EXECUTE AS LOGIN = @login; SET @answer = IS_SRVROLEMEMBER(N''sysadmin''); REVERT;',
            N'@login nvarchar(128), @answer int OUTPUT', @login, @answer OUTPUT;
    END TRY
    BEGIN CATCH
        SET @answer = NULL;
    END CATCH;
END;
