-- A setting's present value; NULL if the job or schedule is gone. The update lock keeps a person's edit
-- from landing between this read and the change that follows it.
CREATE PROCEDURE jobguard.read_setting
    @job_id uniqueidentifier,
    @setting varchar(20),
    @target int,
    @a int OUTPUT,
    @b int OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    SELECT @a = NULL, @b = NULL;
    IF @setting IN ('schedule_start', 'schedule_enabled')
        SELECT
            @a = CASE @setting WHEN 'schedule_start' THEN active_start_date ELSE enabled END,
            @b = CASE @setting WHEN 'schedule_start' THEN active_start_time ELSE 0 END
        FROM dbo.sysschedules WITH (UPDLOCK)
        WHERE schedule_id = @target;
    ELSE
        SELECT
            @a = CASE @setting
                WHEN 'email' THEN notify_level_email
                WHEN 'page' THEN notify_level_page
                WHEN 'enabled' THEN enabled
                WHEN 'delete_level' THEN delete_level
            END,
            @b = CASE @setting WHEN 'email' THEN notify_email_operator_id WHEN 'page' THEN notify_page_operator_id ELSE 0 END
        FROM dbo.sysjobs WITH (UPDLOCK)
        WHERE job_id = @job_id;
END;
