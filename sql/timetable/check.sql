-- The first step of a header in T-SQL. It succeeds if the work is to run, and fails after recording a skip or an error.
-- It holds no policy's rules: it looks the start up in the job's timetable, and tests what that says to test.
-- CHECK is a reserved word, so the name needs its brackets.
CREATE PROCEDURE jobguard.[check]
    @job_id uniqueidentifier,
    @run_date int,
    @run_time int
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    DECLARE @started datetime2(3), @objections nvarchar(max), @is_plain bit, @sweep_is_stale bit;

    -- If the clocks have changed since the start, its tokens are an hour out, and the present is nearer.
    SELECT @started = CASE WHEN DATEDIFF(minute, by_tokens, utc) BETWEEN -1 AND 58 THEN by_tokens ELSE utc END
    FROM (
        SELECT utc, DATEADD(second, @run_time / 10000 * 3600 + @run_time / 100 % 100 * 60 + @run_time % 100 - offset_minutes * 60,
            CAST(CAST(@run_date AS char(8)) AS datetime2(3))) AS by_tokens
        FROM jobguard.clock
    ) AS start;

    SELECT @objections = CASE WHEN s.ends_at > @started THEN s.objections END,
        @sweep_is_stale = CASE WHEN h.is_stale = 1 OR (h.swept_at IS NULL AND t.renews_at < @started) THEN 1 ELSE 0 END,
        @is_plain = CASE
            WHEN COALESCE(t.replicas, t.watched, t.places, t.queue) IS NOT NULL THEN 0
            WHEN g.paused_until > @started OR g.run_once = 1 THEN 0
            WHEN g.incident_since IS NOT NULL OR g.start_asked_at IS NOT NULL THEN 0
            WHEN EXISTS (SELECT 1 FROM jobguard.checks_that_quit WHERE job_id = @job_id) THEN 0
            ELSE 1
        END
    FROM jobguard.jobs AS g
    JOIN jobguard.my_jobs AS j ON j.job_id = g.job_id
    CROSS JOIN jobguard.sweep_health AS h
    LEFT JOIN jobguard.timetables AS t ON t.id = g.timetable_id
    OUTER APPLY (
        SELECT TOP (1) ends_at, objections FROM jobguard.stretches
        WHERE timetable_id = t.id AND starts_at <= @started
        ORDER BY starts_at DESC
    ) AS s
    WHERE g.job_id = @job_id;

    IF @is_plain IS NULL
    BEGIN
        EXEC jobguard.adopt @job_id;
        IF NOT EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id)
            EXEC jobguard.refuse N'This job is not attached. Run `jobguard attach` on it.';
        EXEC jobguard.[check] @job_id, @run_date, @run_time;
        RETURN;
    END;
    IF @sweep_is_stale = 1 EXEC jobguard.manage_without_sweep @job_id;

    -- Most starts fall in an open stretch, and have nothing else to test or to change.
    IF @is_plain = 1 AND @objections = N'[]'
    BEGIN
        INSERT jobguard.runs (job_id, started_at, run_date, run_time, verdict, worked, reason, objections)
        VALUES (@job_id, @started, @run_date, @run_time, 'run', 1, N'no policy blocks this start', N'[]');
        PRINT N'Run: no policy blocks this start.';
    END;
    ELSE
        EXEC jobguard.judge_start @job_id, @run_date, @run_time, @started, @objections, @is_plain, @sweep_is_stale;
END;
