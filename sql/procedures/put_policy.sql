-- Writes a row of jobguard.policies, or with no @kind deletes it.
CREATE PROCEDURE jobguard.put_policy
    @name nvarchar(128),
    @kind nvarchar(128) = NULL,
    @settings nvarchar(max) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    BEGIN TRANSACTION;
    DELETE jobguard.policies WHERE name = @name;
    IF @kind IS NOT NULL INSERT jobguard.policies (name, kind, settings) VALUES (@name, @kind, @settings);
    COMMIT;
END;
