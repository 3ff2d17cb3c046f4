-- Records that a start had no working check, and tells of it once a day. A pause still makes the start a skip,
-- unless a skip would delete the job. The caller holds the job's state lock.
CREATE PROCEDURE jobguard.record_guard_error
    @job_id uniqueidentifier,
    @run_id bigint,
    @run_date int,
    @run_time int,
    @reason nvarchar(2000),
    @paused bit OUTPUT,
    @body nvarchar(4000) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3), @offset int, @goes_on bit = 0, @works bit, @again bit, @notify nvarchar(128),
        @name nvarchar(128), @until datetime2(3), @pause_reason nvarchar(1000), @cause nvarchar(4000), @id_at int;
    SELECT @now = utc, @offset = offset_minutes FROM jobguard.clock;
    SELECT @goes_on = 1 FROM dbo.sysjobsteps
    WHERE job_id = @job_id AND step_name = N'jobguard verdict' AND on_fail_action IN (3, 4);
    SELECT @name = j.name, @notify = g.notify, @until = g.paused_until, @pause_reason = g.pause_reason,
        @again = CASE WHEN g.incident_since IS NULL THEN 0 ELSE 1 END,
        @paused = CASE
            WHEN j.delete_level IN (1, 3) THEN 0
            WHEN g.newer_pause_until > @now THEN 1
            WHEN g.run_once = 1 AND g.run_once_until > @now THEN 0
            WHEN g.paused_until > @now THEN 1
            ELSE 0
        END
    FROM jobguard.jobs AS g
    JOIN dbo.sysjobs AS j ON j.job_id = g.job_id
    WHERE g.job_id = @job_id;
    IF @@ROWCOUNT = 0 EXEC jobguard.refuse N'This job is not attached. Run `jobguard attach` on it.';
    SET @works = CASE WHEN @paused = 0 THEN @goes_on ELSE 0 END;

    UPDATE jobguard.jobs
    SET version = version + 1, incident_since = ISNULL(incident_since, @now),
        run_once = CASE WHEN @works = 1 THEN 0 ELSE run_once END
    WHERE job_id = @job_id;
    IF @run_id IS NULL
    BEGIN
        INSERT jobguard.runs (job_id, started_at, run_date, run_time)
        VALUES (
            @job_id,
            DATEADD(second, @run_time / 10000 * 3600 + @run_time / 100 % 100 * 60 + @run_time % 100 - @offset * 60,
                CAST(CAST(@run_date AS char(8)) AS datetime2(3))),
            @run_date, @run_time
        );
        SET @run_id = SCOPE_IDENTITY();
    END;
    UPDATE jobguard.runs SET verdict = 'error', worked = @works, reason = @reason WHERE id = @run_id;

    -- Without the job's own id and name, one cause reads the same for every job that meets it.
    SET @cause = REPLACE(@reason, CONCAT(N'''', @name, N''''), N'in question');
    SET @id_at = PATINDEX(CONCAT(N'%0x', REPLICATE(N'[0-9A-F]', 32), N'%'), @cause);
    IF @id_at > 0 SET @cause = STUFF(@cause, @id_at, 34, N'in question');
    SET @body = CONCAT(N'The guard is broken, so until it is fixed the job ',
        CASE WHEN @goes_on = 1 THEN N'runs unchecked' ELSE N'fails without doing its work' END,
        N', unless it is paused. ', @cause,
        N' Other jobs that meet this fault are not mailed one by one: msdb.jobguard.status lists them.');
    IF @again = 0 OR NOT EXISTS (SELECT 1 FROM jobguard.told_today WHERE job_id = @job_id AND kind = N'guard_error')
        EXEC jobguard.add_notice @job_id, N'guard_error', @body, @notify, 1, @again;

    IF @paused = 1
        UPDATE jobguard.runs SET verdict = 'skip', policy = N'(pause)', reason = @pause_reason, skip_until = @until
        WHERE id = @run_id;
END;
