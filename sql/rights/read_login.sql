-- Whether a login is a sysadmin; NULL if that cannot be found out.
CREATE PROCEDURE jobguard.read_login
    @login nvarchar(128)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @answer int;
    EXEC jobguard.require_sysadmin N'Checking permissions';
    EXEC jobguard.is_sysadmin @login, @answer OUTPUT;
    SELECT @answer AS answer;
END;
