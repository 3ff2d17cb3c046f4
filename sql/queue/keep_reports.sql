-- Keeps what running attempts say of themselves. @reports is a JSON array of id, attempt, and progress or result or
-- both. A result comes as an array of one, since it can be any JSON value. The caller has checked its rights.
CREATE PROCEDURE jobguard.keep_reports
    @job_id uniqueidentifier,
    @reports nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @given TABLE (request_id bigint PRIMARY KEY, attempt int, progress nvarchar(400), result nvarchar(max));
    INSERT @given (request_id, attempt, progress, result)
    SELECT r.id, r.attempts, JSON_VALUE(j.value, '$.progress'), JSON_QUERY(j.value, '$.result')
    FROM OPENJSON(@reports) AS j
    JOIN msdb.jobguard.requests AS r WITH (FORCESEEK, ROWLOCK) ON r.id = CAST(JSON_VALUE(j.value, '$.id') AS bigint)
    WHERE r.job_id = @job_id AND r.finished_at IS NULL AND r.status = 'running'
        AND r.attempts = CAST(JSON_VALUE(j.value, '$.attempt') AS int);

    UPDATE kept
    SET attempt = g.attempt,
        progress = ISNULL(g.progress, CASE WHEN kept.attempt = g.attempt THEN kept.progress END),
        result = ISNULL(g.result, CASE WHEN kept.attempt = g.attempt THEN kept.result END)
    FROM msdb.jobguard.reports AS kept WITH (FORCESEEK, ROWLOCK)
    JOIN @given AS g ON g.request_id = kept.request_id;
    INSERT msdb.jobguard.reports (request_id, attempt, progress, result)
    SELECT g.request_id, g.attempt, g.progress, g.result
    FROM @given AS g
    WHERE NOT EXISTS (SELECT 1 FROM msdb.jobguard.reports AS kept WITH (FORCESEEK) WHERE kept.request_id = g.request_id);
END;
