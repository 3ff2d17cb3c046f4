-- Settles the requests that a run held by that run's result. The caller holds the job's queue lock.
CREATE PROCEDURE jobguard.settle_claims
    @job_id uniqueidentifier,
    @run_id bigint,
    @result varchar(12),
    @ended datetime2(3)
AS
BEGIN
    SET NOCOUNT ON;
    -- A run that ended in the header has made no attempt at anything.
    IF @result = 'guard_error'
        UPDATE jobguard.requests WITH (READPAST, ROWLOCK)
        SET status = 'pending', uncounted_attempts = uncounted_attempts + 1, run_id = NULL
        WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND run_id = @run_id;
    ELSE
        UPDATE jobguard.requests WITH (READPAST, ROWLOCK)
        SET status = CASE WHEN @result = 'succeeded' THEN 'done' WHEN retry_seconds IS NULL THEN 'failed' ELSE 'pending' END,
            finished_at = CASE WHEN @result = 'succeeded' OR retry_seconds IS NULL THEN @ended END,
            not_before = CASE WHEN @result <> 'succeeded' THEN DATEADD(second, retry_seconds, @ended) END,
            output = CONCAT(N'The result of the run was: ', @result, N'.'),
            run_id = NULL
        WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND run_id = @run_id;
END;
