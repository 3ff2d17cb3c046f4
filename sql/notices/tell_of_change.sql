-- Writes the notice that a change carries, if it has one.
CREATE PROCEDURE jobguard.tell_of_change
    @job_id uniqueidentifier,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @kind nvarchar(40), @body nvarchar(4000), @recipient nvarchar(128);
    SELECT @kind = kind, @body = body, @recipient = recipient
    FROM OPENJSON(@change) WITH (kind nvarchar(40), body nvarchar(4000), recipient nvarchar(128));
    IF @kind IS NOT NULL EXEC jobguard.add_notice @job_id, @kind, @body, @recipient;
END;
