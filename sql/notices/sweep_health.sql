-- Whether the sweep is overdue. Time in which Agent was stopped does not count, and a sweep that is dated far ahead
-- is as good as none. A request keeps its job's schedule on if it is due by wake_for: with no sweep, every one does.
CREATE VIEW jobguard.sweep_health
AS
SELECT s.swept_at, CASE
    WHEN ABS(DATEDIFF(second, s.swept_at, c.utc)) <= ISNULL(s.sweep_allowance, 900) THEN DATEADD(minute, 10, c.utc)
    ELSE CAST('99991231' AS datetime2(3))
END AS wake_for, CASE
    WHEN s.swept_at IS NULL OR ABS(DATEDIFF(second, s.swept_at, c.utc)) <= ISNULL(s.sweep_allowance, 900) THEN 0
    WHEN (
        SELECT TOP (1) ABS(DATEDIFF(second, agent_start_date, DATEADD(minute, c.offset_minutes, c.utc)))
        FROM msdb.dbo.syssessions ORDER BY session_id DESC
    ) <= ISNULL(s.sweep_allowance, 900) THEN 0
    ELSE 1
END AS is_stale
FROM jobguard.settings AS s
CROSS JOIN jobguard.clock AS c;
