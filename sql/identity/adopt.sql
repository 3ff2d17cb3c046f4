-- Enrols a job that was made again under an attached job's name, or that carries a copy of the header.
-- Any other job is left as it is. A job's owner can call this, so nothing that carries a right is
-- taken from the text of its steps.
CREATE PROCEDURE jobguard.adopt
    @job_id uniqueidentifier = NULL,
    @job_name nvarchar(128) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @old_id uniqueidentifier, @same_owner bit, @ours int, @start_step int, @error_action int,
        @sql_header bit;
    EXEC jobguard.find_job @job_id OUTPUT, @job_name OUTPUT;
    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    SELECT @old_id = old_id, @same_owner = same_owner FROM jobguard.successors WHERE job_id = @job_id;
    SELECT @ours = COUNT(*),
        @start_step = MAX(CASE WHEN step_name <> N'jobguard verdict' THEN
            CASE on_success_action WHEN 3 THEN step_id + 1 WHEN 4 THEN on_success_step_id END
        END) - COUNT(*),
        @error_action = MAX(CASE WHEN step_name = N'jobguard verdict' THEN on_fail_action END)
    FROM dbo.sysjobsteps
    WHERE job_id = @job_id AND step_name IN (N'jobguard check', N'jobguard verdict', N'jobguard drain');
    IF EXISTS (SELECT 1 FROM jobguard.jobs WHERE job_id = @job_id) OR (@old_id IS NULL AND @ours = 0)
    BEGIN
        COMMIT;
        RETURN;
    END;

    IF @old_id IS NULL
        INSERT jobguard.jobs (job_id, version, header, start_step, policies, state, history_seen, run_once, arrived)
        VALUES (@job_id, 0, 1, 1, N'[]', N'{}', 0, 0, 'copy');
    ELSE
        EXEC jobguard.carry_state @old_id, @job_id, @same_owner;
    SELECT @sql_header = is_sql FROM jobguard.header_steps WHERE job_id = @job_id AND step_name = N'jobguard check' AND is_ours = 1;
    -- A header that fails the job where jobguard had it run was set so by a person, and that stands.
    UPDATE jobguard.jobs
    SET header = CASE WHEN @ours > 0 THEN 1 ELSE header END,
        sql_header = ISNULL(@sql_header, sql_header),
        timetable_id = CASE WHEN @sql_header = 0 THEN NULL ELSE timetable_id END,
        start_step = CASE WHEN @start_step > 0 THEN @start_step ELSE start_step END,
        error_action = CASE WHEN @same_owner = 1 AND @error_action = 2 THEN error_action ELSE @error_action END,
        last_name = @job_name, last_owner_sid = (SELECT owner_sid FROM dbo.sysjobs WHERE job_id = @job_id)
    WHERE job_id = @job_id;
    DELETE jobguard.unattached WHERE job_id = @job_id;
    COMMIT;
END;
