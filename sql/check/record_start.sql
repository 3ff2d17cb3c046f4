-- Writes the verdict on a start, and hands a run the requests that it claims.
CREATE PROCEDURE jobguard.record_start
    @job_id uniqueidentifier,
    @token bigint,
    @start nvarchar(max),
    @claims nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @run_id bigint;
    INSERT jobguard.runs (job_id, token, started_at, run_date, run_time, verdict, worked, policy, reason, skip_until, observed)
    SELECT @job_id, @token, started, run_date, run_time, verdict, CASE verdict WHEN 'run' THEN 1 WHEN 'error' THEN 0 END,
        policy, reason, skip_until, observed
    FROM OPENJSON(@start) WITH (
        started datetime2(3), run_date int, run_time int, verdict varchar(5), policy nvarchar(128),
        reason nvarchar(2000), skip_until datetime2(3), observed nvarchar(2000)
    );
    SET @run_id = SCOPE_IDENTITY();
    IF @claims IS NOT NULL EXEC jobguard.claim_for_run @job_id, @run_id, @claims;
END;
