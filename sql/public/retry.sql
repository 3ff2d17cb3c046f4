-- Gives a failed or cancelled request its attempts afresh, and wakes its job as jobguard.submit does.
-- One that was closed as served can be run too. A submitter can retry only its own.
CREATE PROCEDURE jobguard.retry
    @request_id bigint
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    DECLARE @alone bit = CASE WHEN @@TRANCOUNT = 0 AND @@OPTIONS & 2 = 0 THEN 1 ELSE 0 END, @job_id uniqueidentifier,
        @method nvarchar(max), @status varchar(9), @may_act bit, @shown nvarchar(20) = CAST(@request_id AS nvarchar(20));
    SELECT @method = method, @status = status FROM msdb.jobguard.request_log WHERE id = @request_id;
    IF @method IS NULL EXEC msdb.jobguard.refuse N'There is no request {1} that you may see.', @shown;
    EXEC msdb.jobguard.find_method @method OUTPUT, @job_id OUTPUT, @may_act OUTPUT;

    UPDATE msdb.jobguard.requests
    SET job_id = @job_id, method = @method, status = 'pending', uncounted_attempts = attempts, not_before = NULL,
        due_since = (SELECT utc FROM msdb.jobguard.clock), finished_at = NULL, cancel_asked = NULL, failure_told = NULL
    WHERE id = @request_id AND (status IN ('failed', 'cancelled') OR (status = 'done' AND attempts = 0));
    IF @@ROWCOUNT = 0
        EXEC msdb.jobguard.refuse N'Request {1} is {2}, and only a failed or cancelled one can be retried.', @shown, @status;
    IF @alone = 1 EXEC msdb.jobguard.wake @method;
END;
