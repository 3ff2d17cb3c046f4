-- Pauses, resumes, waives one start of, or detaches one job, in one transaction.
-- @fault says why that will not have the effect that the caller wants.
CREATE PROCEDURE jobguard.control_job
    @job_id uniqueidentifier,
    @action varchar(12),
    @reason nvarchar(1000),
    @until datetime2(3),
    @named bit,
    @fault nvarchar(200) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @start_step int, @header bit, @protected bit = 0;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    IF NOT EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id) EXEC jobguard.adopt @job_id;
    SELECT @header = header FROM jobguard.jobs WHERE job_id = @job_id;
    SET @fault = CASE
        WHEN @header IS NULL AND @action <> 'detach' THEN N'It is not attached. Run `jobguard attach` on it.'
        WHEN @header = 0 AND @action IN ('pause', 'run_once')
            THEN N'It has no header, so its starts cannot be skipped or let through.'
    END;
    IF @action = 'pause' AND @named = 0
        SELECT @protected = 1
        FROM jobguard.jobs AS g
        CROSS APPLY OPENJSON(g.policies) WITH (protects bit) AS p
        WHERE g.job_id = @job_id AND p.protects = 1;
    IF @protected = 1
    BEGIN
        SET @fault = NULL;
        PRINT N'The job listed next is protected, so it was not paused. Pause it by its exact name.';
    END;
    IF @fault IS NOT NULL OR @protected = 1
    BEGIN
        COMMIT;
        RETURN;
    END;

    IF @action = 'pause'
    BEGIN
        UPDATE jobguard.jobs
        SET version = version + 1,
            paused_at = CASE WHEN paused_until > @now AND paused_at < @now THEN paused_at ELSE @now END,
            paused_until = CASE WHEN paused_until > @until THEN paused_until ELSE @until END,
            pause_reason = CASE WHEN paused_until > @until THEN pause_reason ELSE @reason END,
            named_until = CASE WHEN @named = 0 OR named_until > @until THEN named_until ELSE @until END,
            named_reason = CASE WHEN @named = 0 OR named_until > @until THEN named_reason ELSE @reason END,
            newer_pause_until = CASE WHEN newer_pause_until > @until THEN newer_pause_until ELSE @until END
        WHERE job_id = @job_id;
        IF NOT EXISTS (
            SELECT 1 FROM dbo.sysjobs AS j
            JOIN jobguard.header_steps AS s ON s.job_id = j.job_id AND s.step_id = j.start_step_id
            WHERE j.job_id = @job_id AND s.step_name = N'jobguard check' AND s.is_ours = 1
        ) SET @fault = N'It does not start at the jobguard check step, so the pause has no effect until that is fixed.';
    END;
    IF @action = 'resume'
    BEGIN
        UPDATE jobguard.jobs SET named_until = NULL, named_reason = NULL
        WHERE job_id = @job_id AND (@named = 1 OR named_until <= @now);
        UPDATE jobguard.jobs
        SET version = version + 1, resumed_at = @now, paused_until = named_until, pause_reason = named_reason,
            pause_ended_at = CASE WHEN paused_until > @now THEN @now ELSE ISNULL(paused_until, pause_ended_at) END,
            newer_pause_until = CASE WHEN newer_pause_until >= named_until THEN named_until END
        WHERE job_id = @job_id;
        IF EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id AND named_until IS NOT NULL)
            PRINT N'The job listed next was paused by its exact name, so it stays paused. Resume it by that name.';
    END;
    IF @action = 'run_once'
        UPDATE jobguard.jobs
        SET version = version + 1, run_once = 1, run_once_until = DATEADD(day, 1, @now), newer_pause_until = NULL
        WHERE job_id = @job_id;
    IF @action IN ('resume', 'run_once') EXEC jobguard.restore_settings @job_id, 'schedule_start';
    IF @action = 'detach'
    BEGIN
        EXEC jobguard.lock_job @job_id, 'queue';
        EXEC jobguard.remove_steps @job_id, @start_step OUTPUT;
        EXEC jobguard.forget_lost_alerts @job_id;
        EXEC jobguard.restore_settings @job_id;
        EXEC jobguard.switch_queue @job_id, 1;
        UPDATE jobguard.notices SET lasting = 0 WHERE lasting = 1 AND job_id = @job_id;
        DELETE jobguard.places WHERE job_id = @job_id;
        DELETE jobguard.methods WHERE job_id = @job_id;
        DELETE jobguard.jobs WHERE job_id = @job_id;
        DELETE jobguard.unattached WHERE job_id = @job_id;
        INSERT jobguard.unattached (job_id, job_name, by_choice) SELECT job_id, name, 1 FROM dbo.sysjobs WHERE job_id = @job_id;
    END;
    EXEC jobguard.log_action @job_id, @action, @reason, @until;
    COMMIT;
    IF @action = 'detach' AND @@TRANCOUNT = 0 EXEC jobguard.deliver @job_id;
END;
