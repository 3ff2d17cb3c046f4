-- Waits for a request to end, and returns its row of jobguard.request_log.
CREATE PROCEDURE jobguard.wait
    @request_id bigint,
    @timeout_seconds int = 300
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @status varchar(9), @waited int = 0, @shown nvarchar(20) = CAST(@request_id AS nvarchar(20));
    IF @@TRANCOUNT > 0
        EXEC msdb.jobguard.refuse N'Commit before waiting for request {1}: no drain sees it until then.', @shown;
    WHILE 1 = 1
    BEGIN
        SET @status = (SELECT status FROM msdb.jobguard.request_log WHERE id = @request_id);
        IF @status IS NULL EXEC msdb.jobguard.refuse N'There is no request {1} that you may see.', @shown;
        IF @status NOT IN ('pending', 'running') BREAK;
        IF @waited >= @timeout_seconds EXEC msdb.jobguard.refuse N'Request {1} is still {2}.', @shown, @status;
        EXEC (N'WAITFOR DELAY ''00:00:01'';');
        SET @waited = @waited + 1;
    END;
    SELECT * FROM msdb.jobguard.request_log WHERE id = @request_id;
END;
