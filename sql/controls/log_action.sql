-- Records who did something to a job, and why.
CREATE PROCEDURE jobguard.log_action
    @job_id uniqueidentifier = NULL,
    @action varchar(12),
    @reason nvarchar(1000) = NULL,
    @paused_until datetime2(3) = NULL,
    @job_name nvarchar(128) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.find_job @job_id OUTPUT, @job_name OUTPUT;
    INSERT jobguard.actions (job_id, job_name, action, reason, paused_until, done_by, done_at)
    SELECT @job_id, @job_name, @action, @reason, @paused_until, ORIGINAL_LOGIN(), utc FROM jobguard.clock;
END;
