-- Writes finished runs to the ledger, and settles the requests that they had claimed.
CREATE PROCEDURE jobguard.record_runs
    @job_id uniqueidentifier,
    @finished nvarchar(max),
    @on_demand bit
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @run_id bigint = 0, @ended datetime2(3), @result varchar(12);
    -- Runs that had no check. A job attached for a second time brings some that the ledger has already.
    INSERT jobguard.runs (job_id, started_at, ended_at, result, alerted, reason, observed)
    SELECT @job_id, f.started, f.ended, f.result, f.alerted, f.reason, f.observed
    FROM OPENJSON(@finished) WITH (
        run_id bigint, started datetime2(3), ended datetime2(3), result varchar(12), alerted bit, reason nvarchar(2000),
        observed nvarchar(2000)
    ) AS f
    WHERE f.run_id IS NULL
        AND NOT EXISTS (SELECT 1 FROM jobguard.runs AS r WHERE r.job_id = @job_id AND r.started_at = f.started);

    UPDATE r
    SET ended_at = f.ended, result = f.result, alerted = f.alerted, objections = NULL,
        observed = LEFT(COALESCE(r.observed + N'; ' + f.observed, r.observed, f.observed), 2000)
    FROM jobguard.runs AS r
    JOIN OPENJSON(@finished) WITH (run_id bigint, ended datetime2(3), result varchar(12), alerted bit, observed nvarchar(2000)) AS f
        ON f.run_id = r.id
    WHERE r.job_id = @job_id AND r.result IS NULL;

    WHILE @on_demand = 1
    BEGIN
        SELECT TOP (1) @run_id = r.id, @ended = r.ended_at, @result = r.result
        FROM jobguard.runs AS r
        WHERE r.id IN (SELECT run_id FROM jobguard.open_requests WHERE job_id = @job_id AND run_id > @run_id)
            AND r.result IS NOT NULL
        ORDER BY r.id;
        IF @@ROWCOUNT = 0 BREAK;
        EXEC jobguard.settle_claims @job_id, @run_id, @result, @ended;
    END;
    IF @on_demand = 1 EXEC jobguard.tell_of_unseen_failures @job_id, @finished;
END;
