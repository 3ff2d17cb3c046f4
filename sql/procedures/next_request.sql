-- Finishes one request and claims the oldest due one of a method; either half may be left out.
-- It returns whether the result was accepted (one that comes after its lease is not), and the claim.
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
    @output nvarchar(4000) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3), @id bigint, @accepted int = 0;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    WHILE 1 = 1
    BEGIN
        -- Ordering by id alone would tempt the optimizer to walk the clustered index, past every finished request.
        SELECT @now = c.utc, @id = (
            SELECT TOP (1) id
            FROM jobguard.requests WITH (UPDLOCK, READPAST, ROWLOCK, READCOMMITTED)
            WHERE job_id = @job_id AND status = 'pending' AND method = @method AND finished_at IS NULL
                AND (not_before IS NULL OR not_before <= c.utc)
                AND (g.paused_until IS NULL OR g.paused_until <= c.utc OR g.paused_until = @waived_pause)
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
                not_before = DATEADD(second, retry_seconds, @now), lease_until = NULL, output = @output
            WHERE id = @done_id AND job_id = @job_id AND status = 'running' AND attempts = @done_attempt
                AND lease_until >= @now;
            SELECT @accepted = @@ROWCOUNT, @done_id = NULL;
            -- A request that may be tried again at once was not there to be found.
            IF @succeeded = 0 CONTINUE;
        END;
        IF @id IS NULL BREAK;
        UPDATE jobguard.requests
        SET status = 'running', attempts = attempts + 1, started_at = @now,
            lease_until = DATEADD(second, @lease_seconds, @now),
            retry_seconds = CASE WHEN attempts + 1 - forgiven < @max_attempts THEN @retry_seconds END
        WHERE id = @id AND status = 'pending' AND (not_before IS NULL OR not_before <= @now);
        IF @@ROWCOUNT = 1 BREAK;
    END;
    COMMIT;
    IF @id IS NULL
        SELECT @accepted AS accepted, @id AS id;
    ELSE
        SELECT @accepted AS accepted, id, attempts, retry_seconds, parameters FROM jobguard.requests WHERE id = @id;
END;
