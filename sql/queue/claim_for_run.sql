-- Hands the run in hand the due requests of the methods in @claims. The caller holds the job's queue lock.
CREATE PROCEDURE jobguard.claim_for_run
    @job_id uniqueidentifier,
    @run_id bigint,
    @claims nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @running_since datetime, @method nvarchar(128) = N'',
        @attempts int, @retry_seconds int, @only_id bigint, @claimed int;
    SELECT @running_since = start_execution_date FROM jobguard.running_jobs WHERE job_id = @job_id;
    IF @running_since IS NULL RETURN;
    UPDATE jobguard.runs SET running_since = @running_since WHERE id = @run_id;
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @method = m.method, @attempts = c.attempts, @retry_seconds = c.retry_seconds
        FROM OPENJSON(@claims) WITH (method nvarchar(128), attempts int, retry_seconds int) AS c
        JOIN jobguard.methods AS m ON LOWER(m.method) = LOWER(c.method)
        WHERE m.method > @method
        ORDER BY m.method;
        IF @@ROWCOUNT = 0 RETURN;
        EXEC jobguard.claim @job_id, @method, @now, @attempts, @retry_seconds, 2147483647, NULL, @run_id, NULL,
            @only_id OUTPUT, @claimed OUTPUT;
    END;
END;
