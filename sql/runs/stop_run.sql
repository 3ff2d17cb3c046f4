-- Stops the run that began at @running_since on the server's clock. sp_stop_job names no run, so the ledger and the
-- notice are written first, and then the job is stopped only if that run is still the one in hand.
-- Returns 1 the first time that it is asked about a run, since a rollback can keep a stopped one going.
CREATE PROCEDURE jobguard.stop_run
    @job_id uniqueidentifier,
    @running_since datetime2(0),
    @started_at datetime2(3),
    @stop varchar(7),
    @policy nvarchar(128),
    @reason nvarchar(2000),
    @notice nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @run_id bigint, @is_news int = 0, @start datetime;
    EXEC jobguard.require_sysadmin N'A sweep';
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    SELECT @start = start_execution_date FROM jobguard.running_jobs
    WHERE job_id = @job_id AND ABS(DATEDIFF(second, start_execution_date, @running_since)) <= 1
        AND (SELECT is_down FROM jobguard.agent_service) = 0;
    IF @start IS NOT NULL
    BEGIN
        SELECT @run_id = MAX(id) FROM jobguard.runs
        WHERE job_id = @job_id AND result IS NULL AND ABS(DATEDIFF(second, started_at, @started_at)) <= 2;
        IF @run_id IS NULL
        BEGIN
            INSERT jobguard.runs (job_id, started_at, run_date, run_time, worked)
            VALUES (
                @job_id, @started_at, YEAR(@start) * 10000 + MONTH(@start) * 100 + DAY(@start),
                DATEPART(hour, @start) * 10000 + DATEPART(minute, @start) * 100 + DATEPART(second, @start), 1
            );
            SET @run_id = SCOPE_IDENTITY();
        END;
        UPDATE jobguard.runs SET stop = @stop, policy = @policy, reason = @reason WHERE id = @run_id AND stop IS NULL;
        SET @is_news = @@ROWCOUNT;
        IF @is_news = 1
        BEGIN
            UPDATE jobguard.jobs SET version = version + 1 WHERE job_id = @job_id;
            EXEC jobguard.tell_of_change @job_id, @notice;
        END;
    END;
    COMMIT;
    SET XACT_ABORT OFF;
    SELECT @is_news AS answer;
    IF EXISTS (SELECT 1 FROM jobguard.running_jobs WHERE job_id = @job_id AND start_execution_date = @start)
        EXEC jobguard.as_owner @job_id, 'stop_job';
END;
