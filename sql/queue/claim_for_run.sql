-- Hands the run in hand the due requests of the methods in @claims. The caller holds the job's queue lock.
CREATE PROCEDURE jobguard.claim_for_run
    @job_id uniqueidentifier,
    @run_id bigint,
    @claims nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @running_since datetime;
    SELECT @running_since = start_execution_date FROM jobguard.running_jobs WHERE job_id = @job_id;
    IF @running_since IS NULL RETURN;
    UPDATE jobguard.runs SET running_since = @running_since WHERE id = @run_id;
    UPDATE r
    SET status = 'running', attempts = r.attempts + 1, started_at = @now, run_id = @run_id,
        retry_seconds = CASE WHEN r.attempts + 1 - r.uncounted_attempts < c.attempts THEN c.retry_seconds END
    FROM jobguard.requests AS r WITH (READPAST, ROWLOCK, READCOMMITTED)
    JOIN OPENJSON(@claims) WITH (method nvarchar(128), attempts int, retry_seconds int) AS c
        ON LOWER(c.method) = LOWER(r.method)
    WHERE r.job_id = @job_id AND r.finished_at IS NULL AND r.status = 'pending' AND ISNULL(r.not_before, @now) <= @now;
END;
