-- Gives the state of a job that is gone to its successor. The caller holds the successor's state lock.
-- Another owner gets the pause, the streak and the history, and nothing that the old owner wrote or was trusted with.
CREATE PROCEDURE jobguard.carry_state
    @old_id uniqueidentifier,
    @job_id uniqueidentifier,
    @same_owner bit
AS
BEGIN
    SET NOCOUNT ON;
    UPDATE jobguard.jobs
    SET job_id = @job_id, version = version + 1, gone_since = NULL, gone_told = NULL, effect_error = NULL,
        arrived = CASE WHEN @same_owner = 0 THEN 'new owner' ELSE ISNULL(arrived, 'recreated') END
    WHERE job_id = @old_id;
    UPDATE jobguard.runs SET job_id = @job_id WHERE job_id = @old_id;
    UPDATE jobguard.actions SET job_id = @job_id WHERE job_id = @old_id;

    IF @same_owner = 0
    BEGIN
        UPDATE jobguard.jobs
        SET policies = N'[]', state = JSON_MODIFY(state, '$.memory', NULL), notify = NULL, on_error = NULL, proxy = NULL,
            schedule_id = NULL, run_once = 0
        WHERE job_id = @job_id;
        DELETE jobguard.overrides WHERE job_id = @old_id;
        IF EXISTS (SELECT 1 FROM jobguard.methods WHERE job_id = @old_id)
            EXEC jobguard.add_notice @job_id, N'stranded',
                N'The job was recreated with a different owner, so its on-demand requests and methods are on hold. If that owner is meant to have them, run `jobguard attach` on the job.';
        RETURN;
    END;

    EXEC jobguard.lock_job @job_id, 'queue';
    UPDATE jobguard.methods SET job_id = @job_id WHERE job_id = @old_id;
    -- The sweep moves a request whose submitter has yet to commit.
    UPDATE jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED) SET job_id = @job_id WHERE job_id = @old_id;
    UPDATE jobguard.overrides SET job_id = @job_id WHERE job_id = @old_id;
    UPDATE jobguard.overrides
    SET target = renamed.schedule_id
    FROM (
        SELECT s.name, MIN(s.schedule_id) AS schedule_id
        FROM dbo.sysjobschedules AS l
        JOIN dbo.sysschedules AS s ON s.schedule_id = l.schedule_id
        WHERE l.job_id = @job_id
        GROUP BY s.name
    ) AS renamed
    WHERE job_id = @job_id AND schedule_name = renamed.name
        AND target IN (SELECT MIN(target) FROM jobguard.overrides WHERE job_id = @job_id GROUP BY schedule_name);
    -- A setting that the deployment gave a value of its own is no longer overridden, and may be so afresh.
    DELETE jobguard.overrides
    WHERE job_id = @job_id AND applied_a <> CASE setting
        WHEN 'email' THEN (SELECT notify_level_email FROM dbo.sysjobs WHERE job_id = @job_id)
        WHEN 'page' THEN (SELECT notify_level_page FROM dbo.sysjobs WHERE job_id = @job_id)
        WHEN 'schedule_enabled' THEN (SELECT enabled FROM dbo.sysschedules WHERE schedule_id = target)
    END;
END;
