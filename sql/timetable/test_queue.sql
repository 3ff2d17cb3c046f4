-- Adds the objection in @queue for a job with no request open, or with none due. The caller holds the state lock.
-- Requests that an earlier run still holds are first settled by its outcome, since no sweep may have come since.
CREATE PROCEDURE jobguard.test_queue
    @job_id uniqueidentifier,
    @queue nvarchar(max),
    @objections nvarchar(max) OUTPUT,
    @sleeps bit OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @run_id bigint = 0, @run_date int, @run_time int,
        @started datetime2(3), @worked bit, @status int, @duration int, @result varchar(12), @ended datetime2(3),
        @open int, @due int, @objection nvarchar(max);
    EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    WHILE 1 = 1
    BEGIN
        SET @run_id = (SELECT MIN(run_id) FROM jobguard.open_requests WHERE job_id = @job_id AND run_id > @run_id);
        IF @run_id IS NULL BREAK;
        SELECT @run_date = run_date, @run_time = run_time, @started = started_at, @worked = worked, @status = NULL
        FROM jobguard.runs
        WHERE id = @run_id;
        -- The start tokens and the outcome can be a second or two apart. What is not found is left to the sweep.
        SELECT TOP (1) @status = run_status, @duration = run_duration
        FROM (
            SELECT run_date, run_time, run_status, run_duration FROM dbo.sysjobhistory WHERE job_id = @job_id AND step_id = 0
            UNION ALL
            SELECT last_run_date, last_run_time, last_run_outcome, last_run_duration FROM dbo.sysjobservers WHERE job_id = @job_id
        ) AS outcomes
        WHERE run_date = @run_date AND run_status IN (0, 1, 3) AND ABS(run_time - @run_time) <= 2
        ORDER BY ABS(run_time - @run_time);
        IF @status IS NULL CONTINUE;
        SELECT @result = CASE WHEN @worked = 0 THEN 'guard_error' WHEN @status = 1 THEN 'succeeded' WHEN @status = 0 THEN 'failed' ELSE 'cancelled' END,
            @ended = DATEADD(second, @duration / 10000 * 3600 + @duration / 100 % 100 * 60 + @duration % 100, @started);
        EXEC jobguard.settle_claims @job_id, @run_id, @result, @ended;
    END;

    SELECT @open = COUNT(*), @due = COUNT(CASE WHEN due_at <= @now THEN 1 END) FROM jobguard.open_requests WHERE job_id = @job_id;
    IF @due > 0 RETURN;
    SET @objection = CASE WHEN @open = 0 THEN JSON_QUERY(@queue, '$.if_none_open') ELSE JSON_QUERY(@queue, '$.if_none_due') END;
    EXEC jobguard.add_objection @objection, @objections OUTPUT;
    -- jobguard.sleep leaves the schedule on if a request is due soon.
    IF JSON_VALUE(@objection, '$.verdict') = N'skip' SET @sleeps = 1;
END;
