-- The owners of the visible jobs in a range of ids, and whether each is a sysadmin.
CREATE PROCEDURE jobguard.read_owners
    @low uniqueidentifier,
    @high uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @login nvarchar(128) = N'', @answer int, @sid varbinary(85);
    -- A check asks about one job, and is spared the table.
    IF @low = @high
    BEGIN
        SELECT @sid = owner_sid, @login = SUSER_SNAME(owner_sid) FROM jobguard.visible_jobs WHERE job_id = @low;
        EXEC jobguard.is_sysadmin @login, @answer OUTPUT;
        SELECT @sid AS owner_sid, @login AS name, @answer AS sysadmin;
        RETURN;
    END;

    DECLARE @owners TABLE (owner_sid varbinary(85), name nvarchar(128), sysadmin int);
    -- Looking up a Windows login can ask a domain controller, so each owner is looked up once.
    INSERT @owners (owner_sid, name, sysadmin)
    SELECT owner_sid, SUSER_SNAME(owner_sid), IS_SRVROLEMEMBER(N'sysadmin', SUSER_SNAME(owner_sid))
    FROM (SELECT DISTINCT owner_sid FROM jobguard.visible_jobs WHERE job_id BETWEEN @low AND @high) AS owners;
    WHILE 1 = 1
    BEGIN
        SET @login = (SELECT MIN(name) FROM @owners WHERE sysadmin IS NULL AND name > @login);
        IF @login IS NULL BREAK;
        EXEC jobguard.is_sysadmin @login, @answer OUTPUT;
        UPDATE @owners SET sysadmin = @answer WHERE name = @login;
    END;
    SELECT owner_sid, name, sysadmin FROM @owners;
END;
