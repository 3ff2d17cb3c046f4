-- The first operation of a sweep that changes a job's steps. It locks the job against people and deployments,
-- and refuses unless it is idle and just as the sweep saw it. @version is NULL for a job that was not attached.
CREATE PROCEDURE jobguard.lock_unchanged
    @job_id uniqueidentifier,
    @job_version int,
    @version int = NULL
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.require_sysadmin N'A sweep';
    EXEC jobguard.lock_job @job_id, 'state';
    EXEC jobguard.lock_job @job_id, 'queue';
    IF NOT EXISTS (SELECT 1 FROM dbo.sysjobs WITH (UPDLOCK) WHERE job_id = @job_id AND version_number = @job_version)
        OR ISNULL((SELECT version FROM jobguard.jobs WHERE job_id = @job_id), -1) <> ISNULL(@version, -1)
        OR EXISTS (SELECT 1 FROM jobguard.unattached WHERE job_id = @job_id AND by_choice = 1)
        OR EXISTS (SELECT 1 FROM jobguard.running_jobs WHERE job_id = @job_id)
        EXEC jobguard.refuse N'The job has changed since the sweep looked at it.';
END;
