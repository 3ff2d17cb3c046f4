-- Tells of the requests that failed for good during a run whose own end raised no alert, as when it was lost or stopped.
-- @finished is the JSON array of the runs that have just been recorded.
CREATE PROCEDURE jobguard.tell_of_unseen_failures
    @job_id uniqueidentifier,
    @finished nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @since datetime2(3), @failed int, @first bigint;
    SELECT @since = MIN(started) FROM OPENJSON(@finished) WITH (started datetime2(3), result varchar(12))
    WHERE result IN ('cancelled', 'stopped', 'unknown');
    IF @since IS NULL RETURN;
    SELECT @failed = COUNT(*), @first = MIN(q.id)
    FROM jobguard.requests AS q WITH (READUNCOMMITTED)
    WHERE q.job_id = @job_id AND q.status = 'failed' AND q.finished_at >= @since AND ISNULL(q.failure_told, 0) = 0 AND (
        SELECT TOP (1) r.result FROM jobguard.runs AS r
        WHERE r.job_id = @job_id AND r.started_at <= q.finished_at
        ORDER BY r.started_at DESC
    ) IN ('cancelled', 'stopped', 'unknown');
    IF @failed > 0 EXEC jobguard.tell_of_failed_requests @job_id, @failed, @first, N'Its run was stopped, or there is no record of how it ended.';
END;
