-- Records the success of one request's first attempt and passes its lease to another that has had none: both or
-- neither. It returns 0 if it did. The caller runs that request in the same batch, so there is no result set.
CREATE PROCEDURE jobguard.relay_request
    @done_id bigint,
    @id bigint
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3), @job_id uniqueidentifier, @lease_until datetime2(3), @retry_seconds int;
    BEGIN TRANSACTION;
    -- The job's row stays locked until the commit, which keeps jobguard.sleep from reading past both requests.
    SELECT @now = c.utc, @job_id = r.job_id, @lease_until = r.lease_until, @retry_seconds = r.retry_seconds
    FROM jobguard.requests AS r
    JOIN jobguard.jobs AS g WITH (REPEATABLEREAD, ROWLOCK) ON g.job_id = r.job_id
    JOIN jobguard.my_jobs AS m ON m.job_id = r.job_id
    CROSS JOIN jobguard.clock AS c
    WHERE r.id = @done_id AND (g.paused_until IS NULL OR g.paused_until <= c.utc);
    UPDATE r
    SET status = CASE id WHEN @id THEN 'running' ELSE 'done' END,
        attempts = 1, retry_seconds = @retry_seconds, started_at = ISNULL(started_at, @now),
        lease_until = CASE id WHEN @id THEN @lease_until END,
        finished_at = CASE id WHEN @done_id THEN @now END
    FROM jobguard.requests AS r WITH (FORCESEEK, ROWLOCK)
    WHERE id IN (@done_id, @id) AND job_id = @job_id
        AND ((id = @done_id AND attempts = 1 AND lease_until >= @now) OR (id = @id AND attempts = 0 AND finished_at IS NULL));
    IF @@ROWCOUNT = 2
    BEGIN
        COMMIT;
        RETURN 0;
    END;
    ROLLBACK;
    RETURN 1;
END;
