-- Ends the requests that the job's own polling served before its on_demand policy was enforced, and says so.
CREATE PROCEDURE jobguard.close_served
    @job_id uniqueidentifier,
    @before datetime2(3),
    @notify nvarchar(128)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @closed int, @body nvarchar(4000), @now datetime2(3) = (SELECT utc FROM jobguard.clock);
    UPDATE jobguard.requests WITH (READPAST, ROWLOCK)
    SET status = 'done', finished_at = @now, output = N'Served by the job''s own steps, before its policy was enforced.'
    WHERE job_id = @job_id AND finished_at IS NULL AND status = 'pending' AND attempts = 0 AND submitted_at < @before
        AND ISNULL(not_before, submitted_at) < @before;
    SET @closed = @@ROWCOUNT;
    IF @closed = 0 RETURN;

    SET @body = CONCAT(N'The on_demand policy is now enforced. Requests from before the job''s last successful run',
        N' are marked done and not run again: ', @closed,
        N'. `jobguard requests` lists them, and `jobguard retry ID` runs one after all.');
    EXEC jobguard.add_notice @job_id, N'served', @body, @notify;
END;
