-- Switches the schedule off if no request of any method is open. Wakers and claimers hold the lock
-- shared, so under it the only rows read past are those whose submitter has yet to commit and wake.
CREATE PROCEDURE jobguard.sleep
    @job_id uniqueidentifier,
    @report bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @on int = 0;
    EXEC jobguard.find_job @job_id;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'queue';
    IF EXISTS (SELECT 1 FROM jobguard.open_requests WHERE job_id = @job_id) SET @on = 1;
    EXEC jobguard.switch_queue @job_id, @on;
    IF @report = 1
        SELECT method, COUNT(*) AS requests FROM jobguard.open_requests WHERE job_id = @job_id GROUP BY method;
    COMMIT;
END;
