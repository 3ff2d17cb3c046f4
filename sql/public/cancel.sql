-- Ends a pending request as cancelled, or has its drain stop a running one. A submitter can cancel only its own.
CREATE PROCEDURE jobguard.cancel
    @request_id bigint
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @status varchar(9), @job_id uniqueidentifier, @run_id bigint, @token bigint,
        @shown nvarchar(20) = CAST(@request_id AS nvarchar(20));
    IF NOT EXISTS (SELECT 1 FROM msdb.jobguard.request_log WHERE id = @request_id)
        EXEC msdb.jobguard.refuse N'There is no request {1} that you may see.', @shown;
    -- Each update tests again what was read, since a drain can move the request on in between.
    WHILE 1 = 1
    BEGIN
        SET @status = NULL;
        SELECT @status = status, @job_id = job_id, @run_id = run_id, @token = token FROM msdb.jobguard.requests WHERE id = @request_id;
        IF @status IS NULL OR @status = 'cancelled' RETURN;
        IF @status IN ('done', 'failed')
            EXEC msdb.jobguard.refuse N'Request {1} is {2} already, so it cannot be cancelled.', @shown, @status;
        IF @status = 'running' AND (@run_id IS NOT NULL OR EXISTS (
            SELECT 1 FROM msdb.jobguard.requests WITH (READUNCOMMITTED)
            WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND token = @token AND id <> @request_id
        ))
            EXEC msdb.jobguard.refuse
                N'Request {1} is running in a batch or in its job''s own steps, so others would be stopped with it.', @shown;
        UPDATE msdb.jobguard.requests
        SET cancel_asked = 1, retry_seconds = NULL,
            status = CASE status WHEN 'pending' THEN 'cancelled' ELSE status END,
            finished_at = CASE status WHEN 'pending' THEN (SELECT utc FROM msdb.jobguard.clock) END
        WHERE id = @request_id AND status = @status AND ISNULL(token, 0) = ISNULL(@token, 0);
        IF @@ROWCOUNT = 1 RETURN;
    END;
END;
