-- Renews the leases in @held, a JSON array of id and attempt, and ends every attempt whose lease has run out.
-- It returns the requests that it ended, and the leases that are still good.
CREATE PROCEDURE jobguard.renew
    @job_id uniqueidentifier,
    @held nvarchar(max) = N'[]',
    @lease_seconds int = 60
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock),
        @output nvarchar(100) = N'The lease ran out: the drain was killed or lost the server, so the outcome is unknown.';
    DECLARE @ended TABLE (id bigint);
    EXEC jobguard.find_job @job_id;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    UPDATE jobguard.requests WITH (READPAST, ROWLOCK)
    SET status = CASE WHEN cancel_asked = 1 THEN 'cancelled' WHEN retry_seconds IS NULL THEN 'failed' ELSE 'pending' END,
        finished_at = CASE WHEN retry_seconds IS NULL THEN @now END,
        not_before = DATEADD(second, retry_seconds, lease_until), lease_until = NULL,
        output = @output
    OUTPUT inserted.id INTO @ended (id)
    WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND lease_until < @now;
    SELECT r.id AS request_id, r.method, r.status, r.output
    FROM @ended AS e
    JOIN jobguard.requests AS r WITH (FORCESEEK, ROWLOCK) ON r.id = e.id;

    -- A scan would wait behind an application's uncommitted request, and the leases would run out.
    UPDATE r
    SET lease_until = DATEADD(second, @lease_seconds, @now)
    FROM jobguard.requests AS r WITH (FORCESEEK, ROWLOCK)
    JOIN OPENJSON(@held) WITH (id bigint, attempt int) AS h ON h.id = r.id AND h.attempt = r.attempts
    WHERE r.job_id = @job_id AND r.finished_at IS NULL AND r.status = 'running' AND r.lease_until >= @now;
    COMMIT;

    SELECT h.id, h.attempt
    FROM OPENJSON(@held) WITH (id bigint, attempt int) AS h
    JOIN jobguard.requests AS r WITH (FORCESEEK, ROWLOCK) ON r.id = h.id
    WHERE r.job_id = @job_id AND r.finished_at IS NULL AND r.status = 'running' AND r.attempts = h.attempt
        AND r.lease_until >= @now;
END;
