-- What any check does to its job's row. One that comes to a run or a skip uses up run-once, and ends a guard's outage.
-- The caller holds the job's state lock.
CREATE PROCEDURE jobguard.note_check
    @job_id uniqueidentifier,
    @verdict varchar(5)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @incident datetime2(3);
    SELECT @incident = incident_since FROM jobguard.jobs
    WHERE job_id = @job_id AND (run_once = 1 OR incident_since IS NOT NULL OR start_asked_at IS NOT NULL);
    IF @@ROWCOUNT = 0 RETURN;
    UPDATE jobguard.jobs
    SET start_asked_at = NULL,
        run_once = CASE WHEN @verdict = 'error' THEN run_once ELSE 0 END,
        incident_since = CASE WHEN @verdict = 'error' THEN incident_since END
    WHERE job_id = @job_id;
    IF @incident IS NOT NULL AND @verdict <> 'error'
        UPDATE jobguard.notices SET lasting = 0 WHERE lasting = 1 AND job_id = @job_id AND kind = N'guard_error';
END;
