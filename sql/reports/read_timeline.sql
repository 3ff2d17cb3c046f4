-- Each job's finished runs since @since, with those together that had the same result in one slice of time. Times are
-- in seconds from @since. Then how often observing policies would have acted.
CREATE PROCEDURE jobguard.read_timeline
    @since datetime2(3),
    @slice_seconds int
AS
BEGIN
    SET NOCOUNT ON;
    SELECT job_id, result, policy, COUNT(*) AS runs, MIN(began) AS began, MAX(ended) AS ended, MAX(held_until) AS held_until,
        MAX(reason) AS reason, MAX(observed) AS observed
    FROM (
        SELECT r.job_id, r.result, r.policy, r.reason, r.observed, DATEDIFF(second, @since, r.started_at) AS began,
            DATEDIFF(second, @since, r.ended_at) AS ended,
            CASE WHEN DATEDIFF(day, @since, r.skip_until) < 20000 THEN DATEDIFF(second, @since, r.skip_until) END AS held_until
        FROM jobguard.runs AS r
        JOIN jobguard.visible_jobs AS v ON v.job_id = r.job_id
        WHERE r.ended_at >= @since AND r.result IS NOT NULL
    ) AS timed
    GROUP BY job_id, began / @slice_seconds, result, policy;

    SELECT job_id, observed, COUNT(*) AS times
    FROM jobguard.history
    WHERE started_at >= @since AND observed IS NOT NULL
    GROUP BY job_id, observed;
END;
