-- How many finished runs each job had, by result, in each slice of time from @since on.
CREATE PROCEDURE jobguard.read_timeline
    @since datetime2(3),
    @slice_seconds int
AS
BEGIN
    SET NOCOUNT ON;
    SELECT job_id, slice, result, COUNT(*) AS runs
    FROM (
        SELECT r.job_id, r.result, DATEDIFF(second, @since, r.started_at) / @slice_seconds AS slice
        FROM jobguard.runs AS r
        JOIN jobguard.visible_jobs AS v ON v.job_id = r.job_id
        WHERE r.started_at >= @since AND r.result IS NOT NULL
    ) AS sliced
    GROUP BY job_id, slice, result;
END;
