-- The newest runs of one job or of all, and what people did to them.
CREATE PROCEDURE jobguard.read_runs
    @most int,
    @job_id uniqueidentifier = NULL
AS
BEGIN
    SET NOCOUNT ON;
    IF @job_id IS NULL
        SELECT TOP (@most) * FROM jobguard.history ORDER BY run_id DESC;
    ELSE
        SELECT TOP (@most) * FROM jobguard.history WHERE job_id = @job_id ORDER BY started_at DESC;

    SELECT TOP (@most) a.job_name, a.action, a.reason, a.paused_until, a.done_by, a.done_at
    FROM jobguard.actions AS a
    JOIN jobguard.visible_jobs AS v ON v.job_id = a.job_id
    WHERE @job_id IS NULL OR a.job_id = @job_id
    ORDER BY a.id DESC;
END;
