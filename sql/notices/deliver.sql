-- Mails the waiting notices of one job, or of all: one plain-text mail for each recipient.
-- Database Mail queues inside the transaction, so a notice is marked if and only if it was queued.
CREATE PROCEDURE jobguard.deliver
    @job_id uniqueidentifier = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @low uniqueidentifier = ISNULL(@job_id, '00000000-0000-0000-0000-000000000000'),
        @high uniqueidentifier = ISNULL(@job_id, 'FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF');
    IF NOT EXISTS (SELECT 1 FROM jobguard.notices WHERE delivered_at IS NULL AND job_id BETWEEN @low AND @high) RETURN;

    DECLARE @recipient nvarchar(128) = N'', @profile nvarchar(128), @now datetime2(3), @id bigint, @count int,
        @title nvarchar(200), @text nvarchar(max), @subject nvarchar(256), @body nvarchar(max), @code int,
        @error nvarchar(2000), @newline nchar(2) = NCHAR(13) + NCHAR(10);
    SELECT @profile = (SELECT name FROM jobguard.mail_profile), @now = utc FROM jobguard.clock;
    WHILE 1 = 1
    BEGIN
        SET @recipient = (
            SELECT MIN(recipient) FROM jobguard.undelivered
            WHERE job_id BETWEEN @low AND @high AND notifier IS NULL AND recipient > @recipient
                AND (@job_id IS NULL OR for_the_sweep = 0)
        );
        IF @recipient IS NULL RETURN;
        BEGIN TRY
            BEGIN TRANSACTION;
            SELECT @id = 0, @count = 0, @body = N'';
            WHILE 1 = 1
            BEGIN
                SELECT TOP (1) @id = id, @title = CONCAT(job_name, N': ', kind),
                    @text = CONCAT(CONVERT(nvarchar(19), written_at, 120), N' UTC', @newline, body)
                FROM jobguard.undelivered
                WHERE job_id BETWEEN @low AND @high AND notifier IS NULL AND recipient = @recipient AND id > @id
                ORDER BY id;
                IF @@ROWCOUNT = 0 BREAK;
                UPDATE jobguard.notices SET delivered_at = @now WHERE id = @id AND delivered_at IS NULL;
                IF @@ROWCOUNT = 1
                    SELECT @count = @count + 1, @subject = @title,
                        @body = @body + @title + N', ' + @text + @newline + @newline;
            END;
            IF @count > 1 SET @subject = CONCAT(@count, N' notices');
            SET @subject = CONCAT(N'jobguard on ', @@SERVERNAME, N': ', @subject);
            SET @subject = REPLACE(REPLACE(@subject, NCHAR(13), N' '), NCHAR(10), N' ');
            SET @code = 0;
            IF @count > 0
                EXEC @code = dbo.sp_notify_operator
                    @profile_name = @profile, @name = @recipient, @subject = @subject, @body = @body;
            IF @code <> 0 EXEC jobguard.refuse N'Database Mail refused the notice.';
            COMMIT;
        END TRY
        BEGIN CATCH
            SET @error = ERROR_MESSAGE();
            IF @@TRANCOUNT > 0 ROLLBACK;
            UPDATE jobguard.notices SET last_error = @error
            WHERE id IN (
                SELECT id FROM jobguard.undelivered
                WHERE job_id BETWEEN @low AND @high AND notifier IS NULL AND recipient = @recipient
            );
        END CATCH;
    END;
END;
