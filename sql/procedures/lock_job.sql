-- Takes a job's 'state' or 'queue' lock until the transaction ends. Whoever needs both takes 'state' first.
-- Take them before writing the job's row in jobguard.jobs, never after: those who hold them read that row.
CREATE PROCEDURE jobguard.lock_job
    @job_id uniqueidentifier,
    @what varchar(5),
    @mode varchar(9) = 'Exclusive'
AS
BEGIN
    DECLARE @code int, @name nvarchar(255) = CONCAT(N'jobguard ', @what, N' ', CAST(@job_id AS nvarchar(36)));
    EXEC @code = sp_getapplock @Resource = @name, @LockMode = @mode, @LockTimeout = 8000;
    IF @code < 0
        EXEC msdb.jobguard.refuse N'The job is busy: another session holds the lock ''{1}''. Try again.', @name;
END;
