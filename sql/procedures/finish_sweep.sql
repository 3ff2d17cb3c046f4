-- Ends a sweep: mails what waits, prunes by the retention setting, and beats the heart.
-- It returns the notices that still wait.
CREATE PROCEDURE jobguard.finish_sweep
AS
BEGIN
    SET NOCOUNT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @now datetime2(3), @before datetime2(3), @pruned int = 1, @rounds int = 0;
    EXEC jobguard.require_sysadmin N'A sweep';
    EXEC jobguard.deliver;
    SELECT @now = c.utc, @before = DATEADD(day, -s.retention_days, c.utc)
    FROM jobguard.settings AS s CROSS JOIN jobguard.clock AS c;

    -- The oldest rows have the lowest ids. Small batches keep the locks on rows; the next sweep goes on.
    WHILE @pruned > 0 AND @rounds < 100
    BEGIN
        DELETE jobguard.runs
        WHERE id IN (SELECT TOP (2000) id FROM jobguard.runs WHERE result IS NOT NULL ORDER BY id) AND ended_at < @before;
        SET @pruned = @@ROWCOUNT;
        DELETE r
        FROM jobguard.requests AS r WITH (READPAST, ROWLOCK, READCOMMITTED)
        WHERE r.finished_at < @before AND r.id IN (
            SELECT TOP (2000) id FROM jobguard.requests WITH (READPAST, ROWLOCK, READCOMMITTED)
            WHERE finished_at IS NOT NULL ORDER BY id
        );
        SET @pruned = @pruned + @@ROWCOUNT;
        SET @rounds = @rounds + 1;
    END;
    DELETE jobguard.notices WHERE written_at < @before;
    DELETE t FROM jobguard.runs AS t
    WHERE result IS NULL AND NOT EXISTS (SELECT 1 FROM dbo.sysjobs AS j WHERE j.job_id = t.job_id);
    DELETE t FROM jobguard.overrides AS t
    WHERE NOT EXISTS (SELECT 1 FROM dbo.sysjobs AS j WHERE j.job_id = t.job_id);
    DELETE t FROM jobguard.methods AS t
    WHERE NOT EXISTS (SELECT 1 FROM dbo.sysjobs AS j WHERE j.job_id = t.job_id);
    DELETE t FROM jobguard.jobs AS t
    WHERE NOT EXISTS (SELECT 1 FROM dbo.sysjobs AS j WHERE j.job_id = t.job_id);
    UPDATE jobguard.settings SET swept_at = @now;

    SELECT id, job_id, job_name, kind, body, notifier, last_error FROM jobguard.notices WHERE delivered_at IS NULL ORDER BY id;
END;
