-- Finishes one request and claims the oldest due one of a method; either half may be left out.
-- It returns whether the result was accepted (one that comes after its lease is not), and the claim.
-- A caller that lost the reply calls again with the same @token and @repeated, and gets the same answer.
CREATE PROCEDURE jobguard.next_request
    @job_id uniqueidentifier,
    @method nvarchar(128) = NULL,
    @max_attempts int = 1,
    @retry_seconds int = 0,
    @lease_seconds int = 60,
    @waived_pause datetime2(3) = NULL,
    @done_id bigint = NULL,
    @done_attempt int = NULL,
    @succeeded bit = 1,
    @output nvarchar(4000) = NULL,
    @token bigint = NULL,
    @repeated bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3), @id bigint, @accepted int = 0, @claimed bigint;
    BEGIN TRANSACTION;
    IF @repeated = 0
        EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    ELSE
    BEGIN
        -- The whole lock, because the first call may still be under way.
        EXEC jobguard.find_job @job_id;
        EXEC jobguard.lock_job @job_id, 'queue';
        IF EXISTS (SELECT 1 FROM jobguard.requests WHERE id = @done_id AND job_id = @job_id AND token = @token)
            SELECT @accepted = 1, @done_id = NULL;
        SELECT @claimed = id FROM jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
        WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND token = @token;
        UPDATE jobguard.requests SET lease_until = (SELECT DATEADD(second, @lease_seconds, utc) FROM jobguard.clock)
        WHERE id = @claimed;
    END;
    WHILE @claimed IS NULL
    BEGIN
        -- Ordering by id alone would tempt the optimizer to walk the clustered index, past every finished request.
        SELECT @now = c.utc, @id = (
            SELECT TOP (1) id
            FROM jobguard.requests WITH (UPDLOCK, READPAST, ROWLOCK, READCOMMITTED)
            WHERE job_id = @job_id AND status = 'pending' AND method = @method AND finished_at IS NULL
                AND (not_before IS NULL OR not_before <= c.utc)
                AND (g.paused_until IS NULL OR g.paused_until <= c.utc OR g.paused_until = @waived_pause)
                AND (g.newer_pause_until IS NULL OR g.newer_pause_until <= c.utc)
            ORDER BY submitted_at, id
        )
        FROM jobguard.jobs AS g
        JOIN jobguard.my_jobs AS m ON m.job_id = g.job_id
        CROSS JOIN jobguard.clock AS c
        WHERE g.job_id = @job_id;
        IF @now IS NULL
            EXEC jobguard.refuse N'The job is not attached, or this login may not act for it. See `jobguard doctor`.';
        IF @done_id IS NOT NULL
        BEGIN
            UPDATE jobguard.requests
            SET status = CASE WHEN @succeeded = 1 THEN 'done' WHEN retry_seconds IS NULL THEN 'failed' ELSE 'pending' END,
                finished_at = CASE WHEN @succeeded = 1 OR retry_seconds IS NULL THEN @now END,
                not_before = DATEADD(second, retry_seconds, @now), lease_until = NULL, output = @output, token = @token
            WHERE id = @done_id AND job_id = @job_id AND status = 'running' AND attempts = @done_attempt
                AND lease_until >= @now;
            SELECT @accepted = @@ROWCOUNT, @done_id = NULL;
            -- A request that may be tried again at once was not there to be found.
            IF @succeeded = 0 CONTINUE;
        END;
        IF @id IS NULL BREAK;
        UPDATE jobguard.requests
        SET status = 'running', attempts = attempts + 1, started_at = @now, token = @token,
            lease_until = DATEADD(second, @lease_seconds, @now),
            retry_seconds = CASE WHEN attempts + 1 - uncounted_attempts < @max_attempts THEN @retry_seconds END
        WHERE id = @id AND status = 'pending' AND (not_before IS NULL OR not_before <= @now);
        IF @@ROWCOUNT = 1 SET @claimed = @id;
    END;
    COMMIT;
    IF @claimed IS NULL
        SELECT @accepted AS accepted, @claimed AS id;
    ELSE
        SELECT @accepted AS accepted, id, attempts, retry_seconds, parameters FROM jobguard.requests WHERE id = @claimed;
END;
