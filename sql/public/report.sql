-- For the work on a running request: records its @progress, or its @result as JSON.
-- With a @failure it ends the request as failed, whatever attempts it has left and however the run ends.
CREATE PROCEDURE jobguard.report
    @request_id bigint,
    @progress nvarchar(max) = NULL,
    @result nvarchar(max) = NULL,
    @failure nvarchar(max) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    DECLARE @job_id uniqueidentifier, @attempt int, @reports nvarchar(max), @why nvarchar(3000) = LEFT(@failure, 3000),
        @shown nvarchar(20) = CAST(@request_id AS nvarchar(20));
    SELECT @job_id = job_id, @attempt = attempts FROM msdb.jobguard.request_log WHERE id = @request_id AND status = 'running';
    IF @job_id IS NULL EXEC msdb.jobguard.refuse N'There is no running request {1} that you may see.', @shown;
    EXEC msdb.jobguard.find_job @job_id;
    IF LEN(@result) > 262144 EXEC msdb.jobguard.refuse N'The result of request {1} is longer than 262,144 characters.', @shown;
    SET @result = N'[' + @result + N']';
    IF ISJSON(@result) = 0 EXEC msdb.jobguard.refuse N'The result of request {1} is not JSON.', @shown;
    IF (SELECT COUNT(*) FROM OPENJSON(ISNULL(@result, N'[0]'))) <> 1
        EXEC msdb.jobguard.refuse N'The result of request {1} is not one JSON value.', @shown;

    IF @progress IS NOT NULL OR @result IS NOT NULL
    BEGIN
        SET @reports = CONCAT(N'[{"id": ', @request_id, N', "attempt": ', @attempt,
            N', "progress": "' + STRING_ESCAPE(LEFT(@progress, 400), 'json') + N'"', N', "result": ' + @result, N'}]');
        EXEC msdb.jobguard.keep_reports @job_id, @reports;
    END;
    IF @failure IS NULL RETURN;
    UPDATE msdb.jobguard.requests
    SET status = 'failed', finished_at = (SELECT utc FROM msdb.jobguard.clock), output = LEFT(@failure, 4000),
        lease_until = NULL, run_id = NULL, failure_told = 1
    WHERE id = @request_id AND status = 'running' AND attempts = @attempt;
    IF @@ROWCOUNT = 1 EXEC msdb.jobguard.tell_of_failed_requests @job_id, 1, @request_id, @why;
END;
