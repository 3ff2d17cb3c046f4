-- Switches the schedule off if no request of any method is open, except those that the sweep will wake it for.
-- Wakers and claimers hold the lock shared, so under it the only rows read past are those whose submitter has yet
-- to commit and wake.
CREATE PROCEDURE jobguard.sleep
    @job_id uniqueidentifier,
    @report bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @on int = 0, @wake_for datetime2(3) = (SELECT wake_for FROM jobguard.sweep_health);
    EXEC jobguard.find_job @job_id;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'queue';
    IF EXISTS (SELECT 1 FROM jobguard.open_requests WHERE job_id = @job_id AND (status = 'running' OR due_at <= @wake_for))
        SET @on = 1;
    EXEC jobguard.switch_queue @job_id, @on;
    IF @report = 1
        SELECT method, COUNT(*) AS requests FROM jobguard.open_requests WHERE job_id = @job_id GROUP BY method;
    COMMIT;
END;
