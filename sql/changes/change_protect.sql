-- Ends the pauses of a newly protected job that did not give its name.
CREATE PROCEDURE jobguard.change_protect
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    UPDATE jobguard.jobs
    SET paused_until = named_until, pause_reason = named_reason,
        newer_pause_until = CASE WHEN newer_pause_until >= named_until THEN named_until END
    WHERE job_id = @job_id AND version = @version;
END;
