-- Pauses, resumes, waives one start of, or detaches one attached job, in one transaction.
CREATE PROCEDURE jobguard.control_job
    @job_id uniqueidentifier,
    @action varchar(12),
    @reason nvarchar(1000),
    @until datetime2(3)
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @start_step int;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    IF @action = 'detach' EXEC jobguard.lock_job @job_id, 'queue';
    IF @action IN ('pause', 'run_once') AND EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id AND header = 0)
        EXEC jobguard.refuse N'It has no header, so its starts cannot be skipped or let through.';
    UPDATE jobguard.jobs
    SET version = version + 1,
        paused_until = CASE @action WHEN 'pause' THEN @until WHEN 'resume' THEN NULL ELSE paused_until END,
        pause_reason = CASE @action WHEN 'pause' THEN @reason WHEN 'resume' THEN NULL ELSE pause_reason END,
        resumed_at = CASE @action WHEN 'resume' THEN @now ELSE resumed_at END,
        run_once = CASE @action WHEN 'run_once' THEN 1 ELSE run_once END
    WHERE job_id = @job_id;
    IF @action IN ('resume', 'run_once')
        EXEC jobguard.restore_settings @job_id, 'schedule_start';
    IF @action = 'detach'
    BEGIN
        EXEC jobguard.remove_steps @job_id, @start_step OUTPUT;
        EXEC jobguard.forget_lost_alerts @job_id;
        EXEC jobguard.restore_settings @job_id;
        EXEC jobguard.switch_queue @job_id, 1;
        UPDATE jobguard.notices SET lasting = 0 WHERE lasting = 1 AND job_id = @job_id;
        DELETE jobguard.methods WHERE job_id = @job_id;
        DELETE jobguard.jobs WHERE job_id = @job_id;
    END;
    EXEC jobguard.log_action @job_id, @action, @reason, @until;
    COMMIT;
    IF @action = 'detach' AND @@TRANCOUNT = 0 EXEC jobguard.deliver @job_id;
END;
