-- Tells that the sweep has stopped, unless another job's check has done so within a day.
CREATE PROCEDURE jobguard.change_sweep_stale
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock);
    BEGIN TRANSACTION;
    UPDATE jobguard.settings SET stale_told_at = @now
    WHERE stale_told_at IS NULL OR stale_told_at <= DATEADD(day, -1, @now) OR stale_told_at >= DATEADD(day, 1, @now);
    IF @@ROWCOUNT = 1 EXEC jobguard.tell_of_change @job_id, @change;
    COMMIT;
END;
