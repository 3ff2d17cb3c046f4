-- Brings the note of a job's muted alerts into line with its overrides. The caller holds the job's state lock.
CREATE PROCEDURE jobguard.write_alert_note
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @step_id int, @home int, @text nvarchar(max), @wanted nvarchar(max), @note nvarchar(max) = (
        SELECT setting, original_a AS level, operator FROM jobguard.overridden
        WHERE job_id = @job_id AND setting IN ('email', 'page')
        ORDER BY setting
        FOR JSON PATH
    );
    -- An operator's name must neither end the note nor pass for one of Agent's tokens.
    SET @note = N' -- jobguard has muted: '
        + REPLACE(REPLACE(LEFT(NULLIF(@note, N''), LEN(@note) - 1), N']', N'\u005d'), N'$', N'\u0024') + N']';
    -- The lock keeps the steps from being renumbered meanwhile.
    SELECT @step_id = 2147483647 FROM dbo.sysjobs WITH (UPDLOCK) WHERE job_id = @job_id;
    SET @home = (SELECT MAX(step_id) FROM jobguard.alert_notes WHERE job_id = @job_id);
    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @step_id = step_id, @text = text,
            @wanted = CONCAT(without_note, CASE
                WHEN step_id = @home AND (step_id > 0 OR LEN(without_note + @note) <= 512) THEN @note
            END)
        FROM jobguard.alert_notes
        WHERE job_id = @job_id AND step_id < @step_id
        ORDER BY step_id DESC;
        IF @@ROWCOUNT = 0 RETURN;
        IF @wanted <> @text AND @step_id > 0 EXEC jobguard.as_owner @job_id, 'command', @step_id, @text = @wanted;
        IF @wanted <> @text AND @step_id = 0 EXEC jobguard.as_owner @job_id, 'description', @text = @wanted;
    END;
END;
