-- The requests of a method that jobguard.next_request would claim next, in order. It claims none of them.
-- One that is long, or has had an attempt, comes without its parameters: it is not for jobguard.relay_request.
CREATE PROCEDURE jobguard.read_ahead
    @job_id uniqueidentifier,
    @method nvarchar(128),
    @most int
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock);
    EXEC jobguard.find_job @job_id;
    SELECT TOP (@most) id, CASE WHEN attempts = 0 AND DATALENGTH(parameters) <= 16000 THEN parameters END AS parameters
    FROM jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
    WHERE job_id = @job_id AND status = 'pending' AND method = @method AND finished_at IS NULL
        AND (not_before IS NULL OR not_before <= @now)
    ORDER BY submitted_at, id;
END;
