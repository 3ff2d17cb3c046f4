-- Puts the header in front of a job, or with no @check_command enrols it for the sweep alone.
-- On an attached job it replaces the steps and keeps the state.
CREATE PROCEDURE jobguard.attach
    @job_name nvarchar(128),
    @policies nvarchar(max),
    @policy_path nvarchar(1000) = NULL,
    @notify nvarchar(128) = NULL,
    @check_command nvarchar(max) = NULL,
    @verdict_command nvarchar(max) = NULL,
    @drain_command nvarchar(max) = NULL,
    @proxy_name nvarchar(128) = NULL,
    @on_error varchar(4) = 'run',
    @on_error_by_hand bit = 0,
    @schedule_name nvarchar(128) = NULL,
    @methods nvarchar(max) = N'[]',
    @drain_optional bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @job_id uniqueidentifier, @start_step int, @action int = CASE @on_error WHEN 'run' THEN 4 ELSE 2 END,
        @schedule_id int, @old_schedule_id int, @method nvarchar(128), @other nvarchar(128);
    EXEC jobguard.require_sysadmin N'Attaching a job';
    EXEC jobguard.find_job @job_id OUTPUT, @job_name OUTPUT;

    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    EXEC jobguard.lock_job @job_id, 'queue';
    SELECT @method = m.method, @other = j.name
    FROM jobguard.methods AS m
    JOIN dbo.sysjobs AS j ON j.job_id = m.job_id AND j.job_id <> @job_id
    WHERE LOWER(m.method) IN (SELECT LOWER(value) FROM OPENJSON(@methods));
    IF @method IS NOT NULL
        EXEC jobguard.refuse N'The method ''{1}'' already belongs to the job ''{2}''. A method has one job.', @method, @other;
    SELECT @schedule_id = s.schedule_id
    FROM dbo.sysjobschedules AS l
    JOIN dbo.sysschedules AS s ON s.schedule_id = l.schedule_id
    WHERE l.job_id = @job_id AND s.name = @schedule_name;
    IF @schedule_name IS NOT NULL AND (SELECT COUNT(*) FROM dbo.sysjobschedules WHERE schedule_id = @schedule_id) <> 1
        EXEC jobguard.refuse N'The schedule ''{1}'' must belong to the job ''{2}'' alone.', @schedule_name, @job_name;
    SELECT @old_schedule_id = schedule_id FROM jobguard.jobs WHERE job_id = @job_id;
    IF @old_schedule_id <> ISNULL(@schedule_id, 0) EXEC jobguard.switch_queue @job_id, 1;

    EXEC jobguard.remove_steps @job_id, @start_step OUTPUT;
    IF @check_command IS NOT NULL
        EXEC jobguard.add_steps @job_id, @start_step, @check_command, @verdict_command, @drain_command, @proxy_name,
            @action, @drain_optional;

    IF NOT EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id)
        INSERT jobguard.jobs (job_id, version, header, start_step, policies, state, history_seen, run_once)
        VALUES (@job_id, 0, 0, 1, N'[]', N'{}', 0, 0);
    UPDATE jobguard.jobs
    SET version = version + 1, header = CASE WHEN @check_command IS NULL THEN 0 ELSE 1 END, start_step = @start_step,
        on_error = CASE WHEN @on_error_by_hand = 1 THEN @on_error END, error_action = @action,
        schedule_id = @schedule_id, policy_path = @policy_path, policies = @policies, notify = @notify
    WHERE job_id = @job_id;
    DELETE jobguard.methods WHERE job_id = @job_id OR LOWER(method) IN (SELECT LOWER(value) FROM OPENJSON(@methods));
    INSERT jobguard.methods (method, job_id) SELECT value, @job_id FROM OPENJSON(@methods);
    EXEC jobguard.log_action @job_id, 'attach';
    COMMIT;
END;
