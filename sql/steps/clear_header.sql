-- The first operation of `attach`, inside its transaction: locks a job and takes jobguard's steps out.
-- It refuses unless that leaves the @routes and the @start_step that the rest was planned for.
CREATE PROCEDURE jobguard.clear_header
    @job_name nvarchar(128),
    @routes nvarchar(max),
    @start_step int
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @job_id uniqueidentifier, @found_start int, @as_planned int;
    EXEC jobguard.require_sysadmin N'Attaching a job';
    EXEC jobguard.find_job @job_id OUTPUT, @job_name OUTPUT;
    EXEC jobguard.lock_job @job_id, 'state';
    EXEC jobguard.lock_job @job_id, 'queue';
    EXEC jobguard.adopt @job_id;
    EXEC jobguard.remove_steps @job_id, @found_start OUTPUT;

    SELECT @as_planned = COUNT(*)
    FROM OPENJSON(@routes) WITH (step_id int, success_action int, success_step int, fail_action int, fail_step int) AS r
    JOIN dbo.sysjobsteps AS s ON s.job_id = @job_id AND s.step_id = r.step_id
    WHERE s.on_success_action = r.success_action AND s.on_success_step_id = r.success_step
        AND s.on_fail_action = r.fail_action AND s.on_fail_step_id = r.fail_step;
    IF @found_start <> @start_step OR @as_planned <> (SELECT COUNT(*) FROM OPENJSON(@routes))
        OR @as_planned <> (SELECT COUNT(*) FROM dbo.sysjobsteps WHERE job_id = @job_id)
        EXEC jobguard.refuse N'The steps of ''{1}'' have changed since this was planned. Run `jobguard attach` again.', @job_name;
END;
