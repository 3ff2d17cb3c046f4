-- For a drain with work in hand: keeps its progress, and returns the job's running requests that are to be cancelled.
CREATE PROCEDURE jobguard.check_in
    @job_id uniqueidentifier,
    @reports nvarchar(max) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.find_job @job_id;
    IF @reports IS NOT NULL EXEC jobguard.keep_reports @job_id, @reports;
    SELECT id AS request_id FROM jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
    WHERE job_id = @job_id AND finished_at IS NULL AND status = 'running' AND cancel_asked = 1;
END;
