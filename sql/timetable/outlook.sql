-- What lies ahead for each job with a timetable. next_work is as of the last sweep, and the rest is as of now.
CREATE VIEW jobguard.outlook
AS
SELECT g.job_id, t.ends_at AS timetable_ends,
    CASE WHEN g.paused_until > c.utc THEN N'(pause)' WHEN present.ends_at > c.utc THEN present.shut_by END AS shut_by,
    CASE WHEN coming.starts_at > free.earliest THEN coming.starts_at WHEN coming.starts_at IS NOT NULL THEN free.earliest END
        AS next_open,
    CASE WHEN free.next_work >= free.earliest THEN free.next_work END AS next_work
FROM jobguard.jobs AS g
JOIN jobguard.timetables AS t ON t.id = g.timetable_id
CROSS JOIN jobguard.clock AS c
CROSS APPLY (
    SELECT CASE WHEN g.paused_until > c.utc THEN g.paused_until ELSE c.utc END AS earliest,
        TRY_CAST(JSON_VALUE(g.state, '$.next_work') AS datetime2(3)) AS next_work
) AS free
OUTER APPLY (
    SELECT TOP (1) ends_at, shut_by FROM jobguard.stretches WHERE timetable_id = t.id AND starts_at <= c.utc ORDER BY starts_at DESC
) AS present
OUTER APPLY (
    SELECT TOP (1) starts_at FROM jobguard.stretches
    WHERE timetable_id = t.id AND shut_by IS NULL AND ends_at > free.earliest
    ORDER BY starts_at
) AS coming;
