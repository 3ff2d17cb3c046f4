-- From what a start has against it to its verdict. A pause that holds it is added to @objections, for the ledger.
CREATE PROCEDURE jobguard.weigh_objections
    @job_id uniqueidentifier,
    @started datetime2(3),
    @sweep_is_stale bit,
    @objections nvarchar(max) OUTPUT,
    @verdict varchar(5) OUTPUT,
    @policy nvarchar(128) OUTPUT,
    @reason nvarchar(2000) OUTPUT,
    @until datetime2(3) OUTPUT,
    @headline nvarchar(2000) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @run_once bit, @paused_until datetime2(3), @newer_pause_until datetime2(3), @pause_reason nvarchar(1000),
        @resumed_at datetime2(3), @delete_level int, @is_deferred bit, @local nvarchar(19);
    -- Step 2 then tells of the error, and honours a pause.
    IF @objections IS NULL
    BEGIN
        SELECT @verdict = 'error', @reason = CASE
            WHEN EXISTS (
                SELECT 1 FROM jobguard.jobs AS g JOIN jobguard.timetables AS t ON t.id = g.timetable_id
                WHERE g.job_id = @job_id AND t.ends_at <= @started
            ) THEN N'The job''s timetable has run out, since no sweep has renewed it. Run `jobguard sweep`.'
            ELSE N'The job has no timetable for this start. Run `jobguard sweep`, which writes one.'
        END;
        SET @headline = CONCAT(N'Error: ', @reason);
        RETURN;
    END;

    SELECT @run_once = CASE WHEN g.run_once_until <= @started THEN 0 ELSE g.run_once END, @paused_until = g.paused_until,
        @newer_pause_until = g.newer_pause_until, @pause_reason = g.pause_reason, @resumed_at = g.resumed_at,
        @delete_level = j.delete_level
    FROM jobguard.jobs AS g
    JOIN dbo.sysjobs AS j ON j.job_id = g.job_id
    WHERE g.job_id = @job_id;

    -- Any skip comes before any error, and the one that holds longest gives the reason.
    SELECT TOP (1) @verdict = verdict, @policy = policy, @reason = reason, @until = skip_until, @headline = headline,
        @is_deferred = deferred
    FROM OPENJSON(@objections) WITH (
        verdict varchar(7), policy nvarchar(128), reason nvarchar(2000), skip_until datetime2(3),
        headline nvarchar(2000), firm bit, deferred bit, needs_sweep bit, last_resume datetime2(3)
    )
    WHERE verdict <> 'observe' AND (firm = 1 OR @run_once = 0) AND (needs_sweep = 0 OR @sweep_is_stale = 0)
        AND (last_resume IS NULL OR @resumed_at IS NULL OR @resumed_at <= last_resume)
    ORDER BY verdict DESC, deferred, CASE WHEN skip_until IS NULL THEN 0 ELSE 1 END, skip_until DESC, policy;

    IF @paused_until > @started
    BEGIN
        EXEC jobguard.add_objection N'{"policy": "(pause)", "verdict": "skip"}', @objections OUTPUT;
        IF @run_once = 1 SET @paused_until = @newer_pause_until;
        IF @paused_until > @started AND (ISNULL(@verdict, '') <> 'skip' OR @is_deferred = 1 OR @paused_until > @until)
        BEGIN
            SELECT @verdict = 'skip', @policy = N'(pause)', @reason = ISNULL(@pause_reason, N'paused'), @until = @paused_until,
                @local = CONVERT(nvarchar(19), DATEADD(minute, CASE
                    WHEN c.utc < t.clocks_change_at AND t.clocks_change_at <= @paused_until THEN t.later_offset
                    ELSE c.offset_minutes
                END, @paused_until), 120)
            FROM jobguard.jobs AS g
            CROSS JOIN jobguard.clock AS c
            LEFT JOIN jobguard.timetables AS t ON t.id = g.timetable_id
            WHERE g.job_id = @job_id;
            IF RIGHT(@local, 3) = N':00' SET @local = LEFT(@local, 16);
            SET @headline = CONCAT(N'Skip by a pause until ', @local, N': ', @reason, N'.');
        END;
    END;

    IF @verdict = 'skip' AND @delete_level IN (1, 3)
    BEGIN
        SELECT @verdict = 'error', @until = NULL, @reason = N'A skip would delete the job. Clear its automatic deletion.';
        SET @headline = CONCAT(N'Error: ', @reason);
    END;
    IF @verdict IS NOT NULL RETURN;

    IF EXISTS (SELECT 1 FROM jobguard.checks_that_quit WHERE job_id = @job_id)
    BEGIN
        SELECT @verdict = 'error',
            @reason = N'The steps were rewired: ''jobguard check'' no longer leads to the job''s own start step. To put the header back now, run `jobguard attach` on the job.';
        SET @headline = CONCAT(N'Error: ', @reason);
        RETURN;
    END;
    SELECT @verdict = 'run', @reason = COALESCE(
        CASE WHEN ABS(DATEDIFF(second, start_asked_at, @started)) < 120 THEN JSON_VALUE(state, '$.start_reason') END,
        CASE WHEN @run_once = 1 THEN N'somebody let this start through with run-once' END,
        N'no policy blocks this start'
    )
    FROM jobguard.jobs
    WHERE job_id = @job_id;
    SET @headline = CONCAT(N'Run: ', @reason, N'.');
END;
