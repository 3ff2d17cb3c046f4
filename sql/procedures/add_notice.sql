-- Writes a notice for mail, and a second for a notifier. A @shared one that another job gave today is dropped.
CREATE PROCEDURE jobguard.add_notice
    @job_id uniqueidentifier,
    @kind nvarchar(40),
    @body nvarchar(4000),
    @recipient nvarchar(128) = NULL,
    @notifier nvarchar(128) = NULL,
    @shared bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock), @job_name nvarchar(128);
    SELECT @job_name = j.name, @recipient = COALESCE(@recipient, o.name, saved.operator)
    FROM dbo.sysjobs AS j
    LEFT JOIN dbo.sysoperators AS o ON o.id = j.notify_email_operator_id
    LEFT JOIN jobguard.overridden AS saved ON saved.job_id = j.job_id AND saved.setting = 'email'
    WHERE j.job_id = @job_id;

    IF @shared = 1 AND EXISTS (
        SELECT 1 FROM jobguard.notices
        WHERE written_at > DATEADD(day, -1, @now) AND job_id <> @job_id AND body = @body
            AND ISNULL(recipient, N'') = ISNULL(@recipient, N'')
    ) RETURN;
    INSERT jobguard.notices (job_id, job_name, kind, body, recipient, written_at)
    VALUES (@job_id, @job_name, @kind, @body, @recipient, @now);
    IF @notifier IS NOT NULL
        INSERT jobguard.notices (job_id, job_name, kind, body, notifier, written_at)
        VALUES (@job_id, @job_name, @kind, @body, @notifier, @now);
END;
