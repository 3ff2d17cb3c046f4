-- Takes a job's state lock, and says whether the decision that wrote @version is still the latest.
-- A change is dropped if it is not, because the newer decision stands.
CREATE PROCEDURE jobguard.lock_decision
    @job_id uniqueidentifier,
    @version int,
    @is_current bit OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.lock_job @job_id, 'state';
    SET @is_current = (SELECT COUNT(*) FROM jobguard.jobs WHERE job_id = @job_id AND version = @version);
END;
