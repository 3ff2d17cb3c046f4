-- Refuses unless jobguard's steps can be taken out of one job, or with no job named out of all that have them.
CREATE PROCEDURE jobguard.require_removable
    @job_id uniqueidentifier = NULL
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @name nvarchar(128), @step_name nvarchar(128),
        @low uniqueidentifier = ISNULL(@job_id, '00000000-0000-0000-0000-000000000000'),
        @high uniqueidentifier = ISNULL(@job_id, 'FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF');
    SELECT @name = MIN(j.name)
    FROM jobguard.running_jobs AS r
    JOIN dbo.sysjobs AS j ON j.job_id = r.job_id
    WHERE r.job_id BETWEEN @low AND @high AND (
        r.job_id = @job_id
        OR EXISTS (SELECT 1 FROM jobguard.jobs AS g WHERE g.job_id = r.job_id)
        OR EXISTS (SELECT 1 FROM jobguard.header_steps AS s WHERE s.job_id = r.job_id)
    );
    IF @name IS NOT NULL
        IF (SELECT is_down FROM jobguard.agent_service) = 0
            EXEC jobguard.refuse N'The job ''{1}'' is running. Wait until it ends.', @name;

    SELECT TOP (1) @name = j.name, @step_name = s.step_name
    FROM jobguard.header_steps AS s
    JOIN dbo.sysjobs AS j ON j.job_id = s.job_id
    WHERE s.job_id BETWEEN @low AND @high AND s.is_ours = 0 AND s.is_empty = 0
    ORDER BY j.name, s.step_id;
    IF @step_name IS NOT NULL
        EXEC jobguard.refuse
            N'The step ''{2}'' of ''{1}'' holds a command that is not jobguard''s. Move that to the step that it was meant for, and delete the step ''{2}''.',
            @name, @step_name;
END;
