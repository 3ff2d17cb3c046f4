-- Writes finished runs to the ledger, and settles the requests that they had claimed.
CREATE PROCEDURE jobguard.record_runs
    @job_id uniqueidentifier,
    @finished nvarchar(max),
    @on_demand bit
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @run_id bigint = 0, @ended datetime2(3), @result varchar(12), @alerted bit, @observed nvarchar(2000);
    -- Runs that had no check. A job attached for a second time brings some that the ledger has already.
    INSERT jobguard.runs (job_id, started_at, ended_at, result, alerted, reason, observed)
    SELECT @job_id, f.started, f.ended, f.result, f.alerted, f.reason, f.observed
    FROM OPENJSON(@finished) WITH (
        run_id bigint, started datetime2(3), ended datetime2(3), result varchar(12), alerted bit, reason nvarchar(2000),
        observed nvarchar(2000)
    ) AS f
    WHERE f.run_id IS NULL
        AND NOT EXISTS (SELECT 1 FROM jobguard.runs AS r WHERE r.job_id = @job_id AND r.started_at = f.started);

    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @run_id = run_id, @ended = ended, @result = result, @alerted = alerted, @observed = observed
        FROM OPENJSON(@finished)
            WITH (run_id bigint, ended datetime2(3), result varchar(12), alerted bit, observed nvarchar(2000))
        WHERE run_id > @run_id
        ORDER BY run_id;
        IF @@ROWCOUNT = 0 RETURN;

        UPDATE jobguard.runs
        SET ended_at = @ended, result = @result, alerted = @alerted,
            observed = LEFT(COALESCE(observed + N'; ' + @observed, observed, @observed), 2000)
        WHERE id = @run_id AND job_id = @job_id;
        -- A run that ended in the header has made no attempt at anything.
        IF @on_demand = 1 AND @result = 'guard_error'
            UPDATE jobguard.requests WITH (READPAST, ROWLOCK)
            SET status = 'pending', uncounted_attempts = uncounted_attempts + 1, run_id = NULL
            WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND run_id = @run_id;
        ELSE IF @on_demand = 1
            UPDATE jobguard.requests WITH (READPAST, ROWLOCK)
            SET status = CASE WHEN @result = 'succeeded' THEN 'done' WHEN retry_seconds IS NULL THEN 'failed' ELSE 'pending' END,
                finished_at = CASE WHEN @result = 'succeeded' OR retry_seconds IS NULL THEN @ended END,
                not_before = DATEADD(second, retry_seconds, @ended),
                output = CONCAT(N'The result of the run was: ', @result, N'.'),
                run_id = NULL
            WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND run_id = @run_id;
    END;
END;
