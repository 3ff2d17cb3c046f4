-- Adds an objection for each database in @replicas whose primary this server is not, or whose role cannot be read.
CREATE PROCEDURE jobguard.test_replicas
    @replicas nvarchar(max),
    @objections nvarchar(max) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @position int = -1, @database nvarchar(128), @objection nvarchar(max), @if_unknown nvarchar(max), @is_primary bit;
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @position = position, @database = name, @objection = otherwise, @if_unknown = if_unknown
        FROM OPENJSON(@replicas)
            WITH (position int, name nvarchar(128), otherwise nvarchar(max) AS JSON, if_unknown nvarchar(max) AS JSON)
        WHERE position > @position
        ORDER BY position;
        IF @@ROWCOUNT = 0 RETURN;
        BEGIN TRY
            EXEC jobguard.replica_role @database, @is_primary OUTPUT, @report = 0;
        END TRY
        BEGIN CATCH
            SELECT @is_primary = 0, @objection = REPLACE(@if_unknown, N'{error}', STRING_ESCAPE(ERROR_MESSAGE(), 'json'));
        END CATCH;
        IF @is_primary = 0 EXEC jobguard.add_objection @objection, @objections OUTPUT;
    END;
END;
