-- Whether this server is the primary for a database. One that is in no availability group counts as primary.
CREATE PROCEDURE jobguard.replica_role
    @database nvarchar(128),
    @primary bit = NULL OUTPUT,
    @report bit = 1
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @name nvarchar(128), @in_group bit = 0, @read_only bit;
    SET @primary = 1;
    SELECT @name = name, @read_only = is_read_only FROM sys.databases WHERE LOWER(name) = LOWER(@database);
    IF @name IS NULL
        EXEC jobguard.refuse N'There is no database ''{1}'' on this server. Check the policy.', @database;
    IF CAST(SERVERPROPERTY('IsHadrEnabled') AS int) = 1
        EXEC sp_executesql
            N'SELECT @primary = sys.fn_hadr_is_primary_replica(name), @in_group = 1
            FROM sys.databases WHERE name = @name AND replica_id IS NOT NULL;',
            N'@name nvarchar(128), @primary bit OUTPUT, @in_group bit OUTPUT', @name, @primary OUTPUT, @in_group OUTPUT;
    -- Without the permission the function has no answer, and that must not pass for "secondary".
    IF @primary IS NULL OR (@primary = 0 AND HAS_PERMS_BY_NAME(NULL, NULL, N'VIEW SERVER STATE') = 0)
        EXEC jobguard.refuse N'The role of ''{1}'' cannot be read. Have a DBA run `jobguard grants` for the job.', @name;
    -- The forwarder of a distributed group is the primary of its own group, but its databases cannot be written.
    IF @in_group = 1 AND @read_only = 0 AND CAST(DATABASEPROPERTYEX(@name, 'Updateability') AS nvarchar(128)) = N'READ_ONLY'
        SET @primary = 0;
    IF @report = 1 SELECT @primary AS answer;
END;
