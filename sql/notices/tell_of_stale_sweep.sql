-- Tells that the sweep has stopped, unless another job's check has done so within a day.
CREATE PROCEDURE jobguard.tell_of_stale_sweep
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @body nvarchar(4000), @operator nvarchar(128);
    SELECT @operator = operator, @body = CONCAT(
        N'No sweep has finished ', ISNULL(N'since ' + CONVERT(nvarchar(16), swept_at, 120) + N' UTC', N'on this server'),
        N'. Until one does, a job could lose its jobguard steps unnoticed, on-demand requests may be delayed, and the timetables that T-SQL checks read are not renewed. ',
        N'Check the job ''jobguard sweep'', or whatever else runs `jobguard sweep`.'
    )
    FROM jobguard.settings;
    BEGIN TRANSACTION;
    UPDATE jobguard.settings SET stale_told_at = @now
    WHERE stale_told_at IS NULL OR stale_told_at <= DATEADD(day, -1, @now) OR stale_told_at >= DATEADD(day, 1, @now);
    IF @@ROWCOUNT = 1 EXEC jobguard.add_notice @job_id, N'sweep_stale', @body, @operator;
    COMMIT;
END;
