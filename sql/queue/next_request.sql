-- Finishes one attempt and claims for the next; either half may be left out. An attempt is at @done_id, and in a
-- batch at the JSON array @done_others too. It returns how many requests the result settled (none, if it comes after
-- its lease), and what it claimed. A caller that lost the reply calls again with the same @token and @repeated, and gets
-- the same answer.
CREATE PROCEDURE jobguard.next_request
    @job_id uniqueidentifier,
    @method nvarchar(128) = NULL,
    @max_attempts int = 1,
    @retry_seconds int = 0,
    @lease_seconds int = 60,
    @waived_pause datetime2(3) = NULL,
    @most int = 1,
    @done_id bigint = NULL,
    @done_attempt int = NULL,
    @done_others nvarchar(max) = NULL,
    @succeeded bit = 1,
    @for_good bit = 0,
    @output nvarchar(4000) = NULL,
    @reports nvarchar(max) = NULL,
    @token bigint = NULL,
    @repeated bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3), @lease_until datetime2(3), @may_claim bit, @accepted int = 0, @only_id bigint, @claimed int = 0;
    BEGIN TRANSACTION;
    -- A repeated call takes the whole lock, because the first may still be under way.
    IF @repeated = 0
        EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    ELSE
    BEGIN
        EXEC jobguard.find_job @job_id;
        EXEC jobguard.lock_job @job_id, 'queue';
    END;
    SELECT @now = c.utc, @lease_until = DATEADD(second, @lease_seconds, c.utc), @may_claim = CASE
        WHEN @method IS NULL OR g.newer_pause_until > c.utc THEN 0
        WHEN g.paused_until IS NULL OR g.paused_until <= c.utc OR g.paused_until = @waived_pause THEN 1
        ELSE 0
    END
    FROM jobguard.jobs AS g
    JOIN jobguard.my_jobs AS m ON m.job_id = g.job_id
    CROSS JOIN jobguard.clock AS c
    WHERE g.job_id = @job_id;
    IF @now IS NULL
        EXEC jobguard.refuse N'The job is not attached, or this login may not act for it. See `jobguard doctor`.';

    IF @repeated = 1
    BEGIN
        IF EXISTS (SELECT 1 FROM jobguard.requests WHERE id = @done_id AND job_id = @job_id AND token = @token)
            SELECT @accepted = 1, @done_id = NULL;
        UPDATE jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED) SET lease_until = @lease_until
        WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND token = @token;
        SET @claimed = @@ROWCOUNT;
    END;
    IF @done_id IS NOT NULL
    BEGIN
        IF @reports IS NOT NULL EXEC jobguard.keep_reports @job_id, @reports;
        UPDATE jobguard.requests
        SET status = CASE
                WHEN @succeeded = 1 THEN 'done'
                WHEN cancel_asked = 1 THEN 'cancelled'
                WHEN @for_good = 1 OR retry_seconds IS NULL THEN 'failed'
                ELSE 'pending'
            END,
            finished_at = CASE WHEN @succeeded = 1 OR @for_good = 1 OR retry_seconds IS NULL THEN @now END,
            not_before = CASE WHEN @succeeded = 0 AND @for_good = 0 THEN DATEADD(second, retry_seconds, @now) END,
            lease_until = NULL, output = @output, token = @token
        WHERE id = @done_id AND job_id = @job_id AND status = 'running' AND attempts = @done_attempt AND lease_until >= @now;
        SET @accepted = @@ROWCOUNT;
        -- A batch is of first attempts. Its work may have ended some of them already, through jobguard.report.
        IF @done_others IS NOT NULL
        BEGIN
            UPDATE r
            SET status = CASE WHEN @succeeded = 1 THEN 'done' WHEN @for_good = 1 OR r.retry_seconds IS NULL THEN 'failed' ELSE 'pending' END,
                finished_at = CASE WHEN @succeeded = 1 OR @for_good = 1 OR r.retry_seconds IS NULL THEN @now END,
                not_before = CASE WHEN @succeeded = 0 AND @for_good = 0 THEN DATEADD(second, r.retry_seconds, @now) END,
                lease_until = NULL, output = @output, token = @token
            FROM jobguard.requests AS r WITH (FORCESEEK, ROWLOCK)
            JOIN OPENJSON(@done_others) AS other ON CAST(other.value AS bigint) = r.id
            WHERE r.job_id = @job_id AND r.finished_at IS NULL AND r.status = 'running' AND r.attempts = 1 AND r.lease_until >= @now;
            SET @accepted += @@ROWCOUNT;
        END;
    END;
    IF @may_claim = 1 AND @claimed = 0
        EXEC jobguard.claim @job_id, @method, @now, @max_attempts, @retry_seconds, @most, @lease_until, NULL, @token,
            @only_id OUTPUT, @claimed OUTPUT;

    IF @claimed = 0
        SELECT @accepted AS accepted, CAST(NULL AS bigint) AS id;
    ELSE IF @only_id IS NOT NULL
        SELECT @accepted AS accepted, id, attempts, retry_seconds, parameters FROM jobguard.requests WHERE id = @only_id;
    ELSE
        SELECT @accepted AS accepted, id, attempts, retry_seconds, parameters
        FROM jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
        WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND token = @token
        ORDER BY priority DESC, submitted_at, id;
    COMMIT;
END;
