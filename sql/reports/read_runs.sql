-- The newest runs. @job_ids and @results are JSON arrays. A run whose outcome is still unread passes any @results.
CREATE PROCEDURE jobguard.read_runs
    @most int,
    @job_ids nvarchar(max) = NULL,
    @since datetime2(3) = '00010101',
    @results nvarchar(200) = NULL,
    @observed bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    IF @job_ids IS NULL
        SELECT TOP (@most) * FROM jobguard.history
        WHERE started_at >= @since AND (@observed = 0 OR observed IS NOT NULL)
            AND (@results IS NULL OR ended_at IS NULL OR CHARINDEX(CONCAT('"', result, '"'), @results) > 0)
        ORDER BY run_id DESC;
    ELSE
        SELECT TOP (@most) h.*
        FROM OPENJSON(@job_ids) WITH (job_id uniqueidentifier) AS wanted
        JOIN jobguard.history AS h ON h.job_id = wanted.job_id
        WHERE h.started_at >= @since AND (@observed = 0 OR h.observed IS NOT NULL)
            AND (@results IS NULL OR h.ended_at IS NULL OR CHARINDEX(CONCAT('"', h.result, '"'), @results) > 0)
        ORDER BY h.started_at DESC;
END;
