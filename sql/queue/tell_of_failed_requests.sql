-- Sends request_failed.
CREATE PROCEDURE jobguard.tell_of_failed_requests
    @job_id uniqueidentifier,
    @failed int,
    @first bigint,
    @why nvarchar(3000)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @notify nvarchar(128) = (SELECT notify FROM jobguard.jobs WHERE job_id = @job_id), @body nvarchar(4000) = CONCAT(
        N'Request ', @first, N' has failed and will not be retried', CASE WHEN @failed > 1 THEN CONCAT(N', along with ', @failed - 1, N' more') END,
        N'. ', @why, N' `jobguard requests --status failed` lists such requests, and `jobguard retry ID` runs one again.'
    );
    EXEC jobguard.add_notice @job_id, N'request_failed', @body, @notify;
END;
