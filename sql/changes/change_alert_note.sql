-- Acts on a note of muted alerts that came with a script of the job, or writes one that is missing.
CREATE PROCEDURE jobguard.change_alert_note
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.recover_alerts @job_id;
END;
