-- Every guarded job, as of its latest check or sweep.
CREATE VIEW jobguard.status
AS
SELECT j.name AS job, j.enabled, g.header,
    ISNULL(TRY_CAST(JSON_VALUE(g.state, '$.streak') AS int), 0) AS streak,
    DATEADD(minute, TRY_CAST(TRY_CAST(JSON_VALUE(g.state, '$.last_success') AS float) / 60 AS int),
        CAST('19700101' AS datetime2(0))) AS last_success,
    (
        SELECT v.setting, v.policy FROM jobguard.overrides AS v WHERE v.job_id = g.job_id AND j.may_read = 1 FOR JSON PATH
    ) AS overrides,
    (SELECT COUNT(*) FROM jobguard.open_requests AS q WHERE q.job_id = g.job_id) AS open_requests,
    CASE WHEN g.paused_until > c.utc THEN g.paused_until END AS paused_until,
    CASE WHEN g.paused_until > c.utc AND j.may_read = 1 THEN g.pause_reason END AS pause_reason,
    CAST(CASE WHEN g.run_once_until > c.utc THEN g.run_once ELSE 0 END AS bit) AS run_once,
    g.incident_since AS guard_broken_since,
    CASE j.may_read WHEN 1 THEN g.effect_error END AS effect_error,
    g.job_id,
    CASE j.may_read WHEN 1 THEN JSON_VALUE(g.state, '$.header_fault') END AS header_fault,
    CASE j.may_read WHEN 1 THEN JSON_QUERY(g.state, '$.remarks') END AS remarks,
    CASE j.may_read WHEN 1 THEN o.shut_by END AS shut_by,
    o.next_open, o.next_work, o.timetable_ends, CAST(ISNULL(g.sql_header, 0) AS bit) AS sql_header
FROM jobguard.jobs AS g
JOIN jobguard.visible_jobs AS j ON j.job_id = g.job_id
LEFT JOIN jobguard.outlook AS o ON o.job_id = g.job_id
CROSS JOIN jobguard.clock AS c;
