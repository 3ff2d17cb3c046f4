-- Gives a failed request its attempts afresh, and wakes its job. One that was closed as served can be run too.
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
    SET XACT_ABORT ON;
    DECLARE @job_id uniqueidentifier, @method nvarchar(max), @status varchar(7), @may_act bit,
        @shown nvarchar(20) = CAST(@request_id AS nvarchar(20));
    SELECT @method = method, @status = status FROM jobguard.request_log WHERE id = @request_id;
    IF @method IS NULL EXEC jobguard.refuse N'There is no request {1} that you may see.', @shown;
    EXEC jobguard.find_method @method OUTPUT, @job_id OUTPUT, @may_act OUTPUT;
    EXEC jobguard.find_job @job_id;

    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    UPDATE jobguard.requests
    SET job_id = @job_id, method = @method, status = 'pending', uncounted_attempts = attempts, not_before = NULL, finished_at = NULL
    WHERE id = @request_id AND (status = 'failed' OR (status = 'done' AND attempts = 0));
    IF @@ROWCOUNT = 0
        EXEC jobguard.refuse N'Request {1} is {2}, and only a failed one can be retried.', @shown, @status;
    EXEC jobguard.switch_queue @job_id, 1;
    COMMIT;
END;
