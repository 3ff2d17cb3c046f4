-- Writes a notice for the operator, and one for each notifier that the job's enforced policies name.
-- A @shared one is about a fault that many jobs can meet. It is left out for whoever another job has told of
-- it within the last day, unless the fault has been seen to end since, or this job's check has passed since.
CREATE PROCEDURE jobguard.add_notice
    @job_id uniqueidentifier,
    @kind nvarchar(40),
    @body nvarchar(4000),
    @recipient nvarchar(128) = NULL,
    @shared bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @job_name nvarchar(128), @checked datetime2(3),
        @policies nvarchar(max) = ISNULL((SELECT policies FROM jobguard.jobs WHERE job_id = @job_id), N'[]');
    SELECT @job_name = j.name, @recipient = COALESCE(@recipient, o.name, saved.operator)
    FROM dbo.sysjobs AS j
    LEFT JOIN dbo.sysoperators AS o ON o.id = j.notify_email_operator_id
    LEFT JOIN jobguard.overridden AS saved ON saved.job_id = j.job_id AND saved.setting = 'email'
    WHERE j.job_id = @job_id;
    IF @shared = 1
        SELECT TOP (1) @checked = started_at FROM jobguard.runs
        WHERE job_id = @job_id AND verdict IS NOT NULL
        ORDER BY started_at DESC;

    INSERT jobguard.notices (job_id, job_name, kind, body, recipient, notifier, written_at, lasting)
    SELECT @job_id, @job_name, @kind, @body, reader.recipient, reader.notifier, @now, @shared
    FROM (
        SELECT @recipient AS recipient, CAST(NULL AS nvarchar(128)) AS notifier
        UNION
        SELECT NULL, notifier
        FROM OPENJSON(@policies) WITH (notifier nvarchar(128) '$.definition.notifier', mode nvarchar(20) '$.definition.mode')
        WHERE notifier IS NOT NULL AND ISNULL(mode, N'') <> N'observe'
    ) AS reader
    WHERE @shared = 0 OR NOT EXISTS (
        SELECT 1 FROM jobguard.notices AS told
        WHERE told.lasting = 1 AND told.written_at BETWEEN DATEADD(day, -1, @now) AND DATEADD(minute, 1, @now)
            AND (@checked IS NULL OR told.written_at >= @checked)
            AND told.job_id <> @job_id AND told.body = @body
            AND ISNULL(told.recipient, N'') = ISNULL(reader.recipient, N'')
            AND ISNULL(told.notifier, N'') = ISNULL(reader.notifier, N'')
    );
END;
