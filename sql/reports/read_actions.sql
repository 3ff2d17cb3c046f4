-- The newest things that people did to jobs. @job_ids is a JSON array.
CREATE PROCEDURE jobguard.read_actions
    @most int,
    @job_ids nvarchar(max) = NULL,
    @since datetime2(3) = '00010101'
AS
BEGIN
    SET NOCOUNT ON;
    SELECT TOP (@most) a.job_id, a.job_name, a.action, a.reason, a.paused_until, a.done_by, a.done_at
    FROM jobguard.actions AS a
    JOIN jobguard.visible_jobs AS v ON v.job_id = a.job_id
    WHERE a.done_at >= @since
        AND (@job_ids IS NULL OR a.job_id IN (SELECT job_id FROM OPENJSON(@job_ids) WITH (job_id uniqueidentifier)))
    ORDER BY a.id DESC;
END;
