-- Whether this server is the primary for a database. One that is in no availability group counts as primary.
CREATE PROCEDURE jobguard.replica_role
    @database nvarchar(128)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @name nvarchar(128), @primary bit = 1;
    SELECT @name = name FROM sys.databases WHERE LOWER(name) = LOWER(@database);
    IF @name IS NULL
        EXEC jobguard.refuse N'There is no database ''{1}'' on this server. Check the policy.', @database;
    IF CAST(SERVERPROPERTY('IsHadrEnabled') AS int) = 1
        EXEC sp_executesql
            N'SELECT @primary = CASE WHEN replica_id IS NULL THEN 1 ELSE sys.fn_hadr_is_primary_replica(name) END
            FROM sys.databases WHERE name = @name;',
            N'@name nvarchar(128), @primary bit OUTPUT', @name, @primary OUTPUT;
    -- Without the permission the function has no answer, and that must not pass for "secondary".
    IF @primary IS NULL OR (@primary = 0 AND HAS_PERMS_BY_NAME(NULL, NULL, N'VIEW SERVER STATE') = 0)
        EXEC jobguard.refuse N'The role of ''{1}'' cannot be read. Have a DBA run `jobguard grants` for the job.', @name;
    SELECT @primary AS is_primary;
END;
