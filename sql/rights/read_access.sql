-- Who may do what, as rows of kind, holder and target, for `attach`, `grants` and `doctor`.
CREATE PROCEDURE jobguard.read_access
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @account nvarchar(128) = N'', @answer int;
    EXEC jobguard.require_sysadmin N'Checking permissions';
    SELECT CASE WHEN IS_SRVROLEMEMBER(N'sysadmin', name) = 1 THEN 'sysadmin' ELSE 'login' END AS kind,
        name AS holder, name AS target
    FROM sys.server_principals
    WHERE type IN ('S', 'U', 'G', 'E', 'X');

    -- A proxy's account often has no login of its own.
    WHILE 1 = 1
    BEGIN
        SET @account = (SELECT MIN(SUSER_SNAME(user_sid)) FROM dbo.sysproxies WHERE SUSER_SNAME(user_sid) > @account);
        IF @account IS NULL BREAK;
        EXEC jobguard.is_sysadmin @account, @answer OUTPUT;
        SELECT CASE @answer WHEN 1 THEN 'sysadmin' ELSE 'unknown' END AS kind, @account AS holder, @account AS target
        WHERE @answer IS NULL OR @answer = 1;
    END;

    SELECT 'near_sysadmin' AS kind, name AS holder, name AS target
    FROM sys.server_principals
    WHERE type IN ('S', 'U', 'G', 'E', 'X') AND IS_SRVROLEMEMBER(N'securityadmin', name) = 1;

    SELECT 'user' AS kind, l.name AS holder, u.name AS target
    FROM sys.database_principals AS u
    JOIN sys.server_principals AS l ON l.sid = u.sid
    WHERE u.type <> 'R';

    SELECT 'role' AS kind, l.name AS holder, r.name AS target
    FROM sys.database_role_members AS m
    JOIN sys.database_principals AS r ON r.principal_id = m.role_principal_id
    JOIN sys.database_principals AS u ON u.principal_id = m.member_principal_id
    JOIN sys.server_principals AS l ON l.sid = u.sid;

    SELECT CASE enabled WHEN 1 THEN 'proxy' ELSE 'disabled_proxy' END AS kind, name AS holder, SUSER_SNAME(user_sid) AS target
    FROM dbo.sysproxies;

    SELECT 'cmdexec' AS kind, x.name AS holder, N'CmdExec' AS target
    FROM dbo.sysproxies AS x
    JOIN dbo.sysproxysubsystem AS s ON s.proxy_id = x.proxy_id AND s.subsystem_id = 3;

    SELECT 'proxy_user' AS kind, SUSER_SNAME(l.sid) AS holder, x.name AS target
    FROM dbo.sysproxies AS x
    JOIN dbo.sysproxylogin AS l ON l.proxy_id = x.proxy_id AND l.flags = 0;

    -- Flag 1 is a server role, and 2 a role in msdb.
    SELECT 'proxy_role' AS kind, COALESCE(s.name, d.name, N'that has been dropped') AS holder, x.name AS target
    FROM dbo.sysproxies AS x
    JOIN dbo.sysproxylogin AS l ON l.proxy_id = x.proxy_id AND l.flags <> 0
    LEFT JOIN sys.server_principals AS s ON s.sid = l.sid AND l.flags = 1
    LEFT JOIN sys.database_principals AS d ON d.sid = l.sid AND l.flags = 2;

    SELECT 'owner' AS kind, SUSER_SNAME(owner_sid) AS holder, MIN(name) AS target FROM dbo.sysjobs GROUP BY owner_sid;
    SELECT 'submitter' AS kind, login_name AS holder, method AS target FROM jobguard.submitters;
    SELECT 'method' AS kind, CAST(job_id AS nvarchar(36)) AS holder, method AS target FROM jobguard.methods;

    IF OBJECT_ID(N'sys.server_permissions') IS NOT NULL
        EXEC (N'SELECT CASE WHEN p.type = ''VWSS'' THEN ''server_state''
                    WHEN p.class = 101 THEN ''impersonate'' ELSE ''near_sysadmin'' END AS kind,
                g.name AS holder, ISNULL(t.name, g.name) AS target
            FROM sys.server_permissions AS p
            JOIN sys.server_principals AS g ON g.principal_id = p.grantee_principal_id
            LEFT JOIN sys.server_principals AS t ON t.principal_id = p.major_id AND p.class = 101
            WHERE p.type IN (''IM'', ''VWSS'', ''CL'', ''IAL'') AND p.class IN (100, 101) AND p.state IN (''G'', ''W'');');
END;
