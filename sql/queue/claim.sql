-- The one rule by which requests are claimed: of a method's due ones, the highest priority first and then the oldest.
-- A drain takes up to @most under a lease, but one that has been tried before alone. A run, named by @run_id, takes
-- them all. The claimed requests get @token. The caller holds the job's queue lock, and has checked its rights.
CREATE PROCEDURE jobguard.claim
    @job_id uniqueidentifier,
    @method nvarchar(128),
    @now datetime2(3),
    @max_attempts int,
    @retry_seconds int,
    @most int,
    @lease_until datetime2(3),
    @run_id bigint,
    @token bigint,
    @only_id bigint OUTPUT,
    @claimed int OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @tried int;
    -- A request joins the line when its time comes, so a claim never walks past those that wait for later.
    UPDATE jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
    SET due_since = not_before, not_before = NULL
    WHERE job_id = @job_id AND status = 'pending' AND method = @method AND finished_at IS NULL AND not_before <= @now;

    SET @claimed = 0;
    WHILE @claimed = 0
    BEGIN
        SET @only_id = NULL;
        SELECT TOP (1) @only_id = id, @tried = attempts
        FROM jobguard.requests WITH (UPDLOCK, READPAST, ROWLOCK, READCOMMITTED)
        WHERE job_id = @job_id AND status = 'pending' AND method = @method AND finished_at IS NULL AND not_before IS NULL
        ORDER BY not_before, priority DESC, submitted_at, id;
        IF @only_id IS NULL RETURN;

        IF @run_id IS NULL AND (@most = 1 OR @tried > 0)
        BEGIN
            UPDATE jobguard.requests
            SET status = 'running', attempts = attempts + 1, started_at = @now, token = @token, lease_until = @lease_until,
                retry_seconds = CASE WHEN attempts + 1 - uncounted_attempts < @max_attempts THEN @retry_seconds END
            WHERE id = @only_id AND status = 'pending' AND not_before IS NULL;
            SET @claimed = @@ROWCOUNT;
        END;
        ELSE
        BEGIN
            UPDATE r
            SET status = 'running', attempts = r.attempts + 1, started_at = @now, token = @token, lease_until = @lease_until,
                retry_seconds = CASE WHEN r.attempts + 1 - r.uncounted_attempts < @max_attempts THEN @retry_seconds END,
                run_id = @run_id
            FROM jobguard.requests AS r WITH (FORCESEEK, ROWLOCK)
            JOIN (
                SELECT TOP (@most) id
                FROM jobguard.requests WITH (UPDLOCK, READPAST, ROWLOCK, READCOMMITTED)
                WHERE job_id = @job_id AND status = 'pending' AND method = @method AND finished_at IS NULL AND not_before IS NULL
                    AND (attempts = 0 OR @run_id IS NOT NULL)
                ORDER BY not_before, priority DESC, submitted_at, id
            ) AS first_in_line ON first_in_line.id = r.id
            WHERE r.status = 'pending' AND r.finished_at IS NULL;
            SELECT @claimed = @@ROWCOUNT, @only_id = NULL;
        END;
    END;
END;
