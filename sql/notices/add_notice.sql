-- Writes a notice for the operator, and one for each notifier that the job's enforced policies name.
-- A @shared one is about a fault that many jobs can meet. It is recorded for each, but not sent to whoever another
-- job has told of it within a day, unless the fault has been seen to end since, or this job's check has passed since.
-- @again marks the daily repeat of a fault, and @policies are for a job that is not attached.
CREATE PROCEDURE jobguard.add_notice
    @job_id uniqueidentifier,
    @kind nvarchar(40),
    @body nvarchar(4000),
    @recipient nvarchar(128) = NULL,
    @shared bit = 0,
    @again bit = 0,
    @policies nvarchar(max) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @job_name nvarchar(128) = N'jobguard sweep',
        @operator_id int, @passed datetime2(3);
    SELECT @policies = policies, @job_name = last_name, @operator_id = last_operator_id
    FROM jobguard.jobs
    WHERE job_id = @job_id;
    SELECT @job_name = name, @operator_id = notify_email_operator_id FROM dbo.sysjobs WHERE job_id = @job_id;
    SET @recipient = COALESCE(
        @recipient,
        (SELECT name FROM dbo.sysoperators WHERE id = @operator_id),
        (SELECT operator FROM jobguard.overridden WHERE job_id = @job_id AND setting = 'email')
    );
    -- Jobs that start together take turns here, so that only the first of them tells.
    IF @shared = 1 EXEC jobguard.lock_job '00000000-0000-0000-0000-000000000000', 'told', @required = 0;
    IF @shared = 1 AND @again = 0
        SELECT TOP (1) @passed = started_at FROM jobguard.runs
        WHERE job_id = @job_id AND verdict IN ('run', 'skip') AND started_at <= @now
        ORDER BY started_at DESC;

    INSERT jobguard.notices (job_id, job_name, kind, body, recipient, notifier, written_at, lasting, delivered_at)
    SELECT @job_id, @job_name, @kind, @body, recipient, notifier, @now,
        CASE WHEN told = 0 THEN @shared ELSE 0 END, CASE WHEN told = 1 THEN @now END
    FROM (
        SELECT recipient, notifier, CASE WHEN @shared = 1 AND EXISTS (
            SELECT 1 FROM jobguard.notices AS earlier
            WHERE earlier.lasting = 1 AND earlier.written_at BETWEEN DATEADD(day, -1, @now) AND DATEADD(minute, 1, @now)
                AND (@passed IS NULL OR earlier.written_at >= @passed)
                AND earlier.job_id <> @job_id AND earlier.body = @body
                AND ISNULL(earlier.recipient, N'') = ISNULL(reader.recipient, N'')
                AND ISNULL(earlier.notifier, N'') = ISNULL(reader.notifier, N'')
        ) THEN 1 ELSE 0 END AS told
        FROM (
            SELECT @recipient AS recipient, CAST(NULL AS nvarchar(128)) AS notifier
            UNION
            SELECT NULL, notifier
            FROM OPENJSON(ISNULL(@policies, N'[]'))
                WITH (notifier nvarchar(128) '$.definition.notifier', mode nvarchar(20) '$.definition.mode')
            WHERE notifier IS NOT NULL AND ISNULL(mode, N'') <> N'observe'
        ) AS reader
    ) AS readers;
END;
