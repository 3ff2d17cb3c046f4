-- Switches an on-demand job's schedule on.
CREATE PROCEDURE jobguard.change_wake
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.wake @job_id = @job_id;
END;
