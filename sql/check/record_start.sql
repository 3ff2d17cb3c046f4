-- Writes the verdict on a start, and hands a run the requests that it claims.
CREATE PROCEDURE jobguard.record_start
    @job_id uniqueidentifier,
    @token bigint,
    @start nvarchar(max),
    @claims nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @run_id bigint, @now datetime2(3), @running_since datetime;
    IF @claims IS NOT NULL
        SELECT @running_since = start_execution_date FROM jobguard.running_jobs WHERE job_id = @job_id;
    INSERT jobguard.runs (job_id, token, started_at, run_date, run_time, verdict, worked, policy, reason, skip_until, observed,
        running_since)
    SELECT @job_id, @token, started, run_date, run_time, verdict, CASE verdict WHEN 'run' THEN 1 WHEN 'error' THEN 0 END,
        policy, reason, skip_until, observed, @running_since
    FROM OPENJSON(@start) WITH (
        started datetime2(3), run_date int, run_time int, verdict varchar(5), policy nvarchar(128),
        reason nvarchar(2000), skip_until datetime2(3), observed nvarchar(2000)
    );
    IF @running_since IS NULL RETURN;

    SET @run_id = SCOPE_IDENTITY();
    SET @now = (SELECT utc FROM jobguard.clock);
    UPDATE r
    SET status = 'running', attempts = r.attempts + 1, started_at = @now, run_id = @run_id,
        retry_seconds = CASE WHEN r.attempts + 1 - r.uncounted_attempts < c.attempts THEN c.retry_seconds END
    FROM jobguard.requests AS r WITH (READPAST, ROWLOCK, READCOMMITTED)
    JOIN OPENJSON(@claims) WITH (method nvarchar(128), attempts int, retry_seconds int) AS c
        ON LOWER(c.method) = LOWER(r.method)
    WHERE r.job_id = @job_id AND r.finished_at IS NULL AND r.status = 'pending' AND ISNULL(r.not_before, @now) <= @now;
END;
