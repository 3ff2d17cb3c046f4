-- Takes jobguard's steps out of an idle job, and leaves the job's own routes and start step as they were.
-- The caller holds the job's state lock.
CREATE PROCEDURE jobguard.remove_steps
    @job_id uniqueidentifier,
    @start_step int OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @recorded int, @step int, @hops int = 0, @ours int, @json nvarchar(max);
    DECLARE @steps TABLE (step_id int, ours bit, leads_to int);
    DECLARE @routes TABLE (step_id int, success_action int, success_step int, fail_action int, fail_step int);
    SELECT @start_step = start_step_id FROM dbo.sysjobs WHERE job_id = @job_id;
    EXEC jobguard.require_removable @job_id;
    EXEC jobguard.recover_alerts @job_id;

    INSERT @steps (step_id, ours, leads_to)
    SELECT step_id, CASE WHEN step_name IN (N'jobguard check', N'jobguard verdict', N'jobguard drain') THEN 1 ELSE 0 END,
        CASE on_success_action WHEN 3 THEN step_id + 1 WHEN 4 THEN on_success_step_id ELSE 1 END
    FROM dbo.sysjobsteps
    WHERE job_id = @job_id;
    SET @ours = (SELECT COUNT(*) FROM @steps WHERE ours = 1);
    IF @ours = 0 RETURN;

    -- The start step is the one a person chose since attach, else the one recorded then, else (for a job
    -- scripted from another server) the one that the header leads to.
    SELECT @recorded = start_step FROM jobguard.jobs WHERE job_id = @job_id AND header = 1;
    IF @recorded IS NOT NULL AND EXISTS (SELECT 1 FROM @steps WHERE step_id = @start_step AND ours = 1)
    BEGIN
        -- Steps that have been put in front of the header, or into it, do not count.
        SELECT @recorded = @recorded + COUNT(*) FROM @steps
        WHERE ours = 0 AND step_id < (SELECT MAX(step_id) FROM @steps WHERE ours = 1);
        SELECT @start_step = CASE WHEN COUNT(*) < @recorded THEN COUNT(*) ELSE @recorded END FROM @steps WHERE ours = 0;
    END;
    ELSE
    BEGIN
        WHILE @hops < @ours
        BEGIN
            SET @start_step = ISNULL((SELECT leads_to FROM @steps WHERE step_id = @start_step AND ours = 1), @start_step);
            SET @hops = @hops + 1;
        END;
        SET @start_step = @start_step - (SELECT COUNT(*) FROM @steps WHERE ours = 1 AND step_id < @start_step);
    END;
    IF @start_step < 1 SET @start_step = 1;

    -- sp_delete_jobstep destroys each jump to the step after the deleted one, so save every route first.
    INSERT @routes (step_id, success_action, success_step, fail_action, fail_step)
    SELECT s.step_id - (SELECT COUNT(*) FROM @steps AS o WHERE o.ours = 1 AND o.step_id < s.step_id),
        s.on_success_action,
        s.on_success_step_id - (SELECT COUNT(*) FROM @steps AS o WHERE o.ours = 1 AND o.step_id < s.on_success_step_id),
        s.on_fail_action,
        s.on_fail_step_id - (SELECT COUNT(*) FROM @steps AS o WHERE o.ours = 1 AND o.step_id < s.on_fail_step_id)
    FROM dbo.sysjobsteps AS s
    WHERE s.job_id = @job_id AND s.step_id IN (SELECT step_id FROM @steps WHERE ours = 0);
    -- A jump to one of ours lands on the step after it, which can be the step that jumps.
    UPDATE @routes SET success_action = 1, success_step = 0 WHERE success_action = 4 AND success_step = step_id;
    UPDATE @routes SET fail_action = 2, fail_step = 0 WHERE fail_action = 4 AND fail_step = step_id;
    SET @json = (SELECT step_id, success_action, success_step, fail_action, fail_step FROM @routes FOR JSON PATH);

    SET @step = (SELECT MAX(step_id) FROM @steps WHERE ours = 1);
    WHILE @step IS NOT NULL
    BEGIN
        EXEC jobguard.as_owner @job_id, 'delete_step', @step;
        SET @step = (SELECT MAX(step_id) FROM @steps WHERE ours = 1 AND step_id < @step);
    END;

    IF @json IS NOT NULL EXEC jobguard.write_routes @job_id, @json;
    IF EXISTS (SELECT 1 FROM @steps WHERE ours = 0)
        EXEC jobguard.as_owner @job_id, 'start_step', 0, @start_step;
END;
