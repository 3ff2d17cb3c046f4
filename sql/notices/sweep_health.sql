-- Whether the sweep is overdue. Time in which Agent was stopped does not count, and a sweep that is dated far ahead
-- is as good as none.
CREATE VIEW jobguard.sweep_health
AS
SELECT s.swept_at, CASE
    WHEN s.swept_at IS NULL OR ABS(DATEDIFF(second, s.swept_at, c.utc)) <= ISNULL(s.sweep_allowance, 900) THEN 0
    WHEN (
        SELECT TOP (1) ABS(DATEDIFF(second, agent_start_date, DATEADD(minute, c.offset_minutes, c.utc)))
        FROM msdb.dbo.syssessions ORDER BY session_id DESC
    ) <= ISNULL(s.sweep_allowance, 900) THEN 0
    ELSE 1
END AS is_stale
FROM jobguard.settings AS s
CROSS JOIN jobguard.clock AS c;
