-- Takes a job's 'state' or 'queue' lock until the transaction ends. Whoever needs both takes 'state' first.
-- Take them before writing the job's row in jobguard.jobs, never after: those who hold them read that row.
CREATE PROCEDURE jobguard.lock_job
    @job_id uniqueidentifier,
    @what varchar(5),
    @mode varchar(9) = 'Exclusive',
    @required bit = 1
AS
BEGIN
    -- Any login can take a lock whose name it knows. sys.dm_tran_locks shows only the first 32 characters.
    DECLARE @code int, @name nvarchar(255) = (
        SELECT CONCAT(N'jobguard ', @what, N' ', CAST(@job_id AS nvarchar(36)), N' ', CAST(lock_secret AS nvarchar(36)))
        FROM msdb.jobguard.settings WITH (READUNCOMMITTED)
    );
    EXEC @code = sp_getapplock @Resource = @name, @LockMode = @mode, @LockTimeout = 8000;
    IF @code >= 0 OR @required = 0 RETURN;
    -- THROW cannot use 1205, the number of SQL Server's own deadlocks.
    IF @code = -3 THROW 51205, N'The call was chosen as a deadlock victim. Try again.', 1;
    EXEC msdb.jobguard.refuse N'The job is busy: another session holds its {1} lock. Try again.', @what;
END;
