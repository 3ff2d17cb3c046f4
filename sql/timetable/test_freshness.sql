-- For the policies in @watched, whose answers rest on how some jobs stood at the last sweep. Adds an objection if the
-- sweep is stale, or if one of those jobs or this one has run since. A start that the sweep makes is known to be good.
CREATE PROCEDURE jobguard.test_freshness
    @job_id uniqueidentifier,
    @watched nvarchar(max),
    @sweep_is_stale bit,
    @objections nvarchar(max) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @position int = -1, @jobs nvarchar(max), @objection nvarchar(max), @swept datetime2(3), @has_worked bit;
    SELECT @swept = DATEADD(minute, c.offset_minutes, ISNULL(s.swept_at, c.utc))
    FROM jobguard.jobs AS g CROSS JOIN jobguard.settings AS s CROSS JOIN jobguard.clock AS c
    WHERE g.job_id = @job_id AND (g.start_asked_at IS NULL OR ABS(DATEDIFF(second, g.start_asked_at, c.utc)) >= 120);
    IF @swept IS NULL AND @sweep_is_stale = 0 RETURN;
    SET @has_worked = CASE WHEN EXISTS (SELECT 1 FROM jobguard.runs WHERE job_id = @job_id AND result IS NULL AND worked = 1)
        THEN 1 ELSE 0 END;
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @position = position, @jobs = job_ids, @objection = CASE @sweep_is_stale WHEN 1 THEN if_stale ELSE otherwise END
        FROM OPENJSON(@watched)
            WITH (position int, job_ids nvarchar(max) AS JSON, otherwise nvarchar(max) AS JSON, if_stale nvarchar(max) AS JSON)
        WHERE position > @position
        ORDER BY position;
        IF @@ROWCOUNT = 0 RETURN;
        IF @sweep_is_stale = 1 OR @has_worked = 1 OR EXISTS (
            SELECT 1 FROM dbo.sysjobactivity
            WHERE job_id IN (SELECT CAST(value AS uniqueidentifier) FROM OPENJSON(@jobs))
                AND session_id = (SELECT MAX(session_id) FROM dbo.syssessions)
                AND start_execution_date >= CAST(@swept AS datetime2(0))
        )
            EXEC jobguard.add_objection @objection, @objections OUTPUT;
    END;
END;
