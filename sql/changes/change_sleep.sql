-- Switches an on-demand job's schedule off if no request is open.
CREATE PROCEDURE jobguard.change_sleep
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.sleep @job_id = @job_id;
END;
