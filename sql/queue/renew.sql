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
    EXEC jobguard.find_job @job_id;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    SELECT id AS request_id, method, CASE WHEN retry_seconds IS NULL THEN 'failed' ELSE 'pending' END AS status, @output AS output
    FROM jobguard.open_requests
    WHERE job_id = @job_id AND status = 'running' AND lease_until < @now;
    UPDATE jobguard.requests WITH (READPAST, ROWLOCK)
    SET status = CASE WHEN retry_seconds IS NULL THEN 'failed' ELSE 'pending' END,
        finished_at = CASE WHEN retry_seconds IS NULL THEN @now END,
        not_before = DATEADD(second, retry_seconds, lease_until), lease_until = NULL,
        output = @output
    WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND lease_until < @now;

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
