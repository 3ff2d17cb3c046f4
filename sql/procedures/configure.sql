-- Changes the settings that are given, and creates or updates the sweep job if there is a command for it.
-- With @python, a quoted path, every step of jobguard's starts that interpreter from now on.
CREATE PROCEDURE jobguard.configure
    @timezone nvarchar(128) = NULL,
    @operator nvarchar(128) = NULL,
    @mail_profile nvarchar(128) = NULL,
    @retention_days int = NULL,
    @sweep_command nvarchar(max) = NULL,
    @python nvarchar(max) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @job nvarchar(128) = N'jobguard sweep', @known nvarchar(128), @owner nvarchar(128) = SUSER_SNAME(0x01),
        @job_id uniqueidentifier, @code int;
    EXEC jobguard.require_sysadmin N'Configuring jobguard';
    SELECT @known = name FROM dbo.sysoperators WHERE LOWER(name) = LOWER(@operator);
    IF @operator IS NOT NULL AND @known IS NULL
        EXEC jobguard.refuse N'There is no operator ''{1}''. Create it in SQL Server Agent first.', @operator;
    IF @mail_profile IS NOT NULL AND NOT EXISTS (SELECT 1 FROM dbo.sysmail_profile WHERE name = @mail_profile)
        EXEC jobguard.refuse N'There is no Database Mail profile ''{1}''.', @mail_profile;

    BEGIN TRANSACTION;
    UPDATE jobguard.settings
    SET timezone = ISNULL(@timezone, timezone), operator = ISNULL(@known, operator),
        mail_profile = ISNULL(@mail_profile, mail_profile), retention_days = ISNULL(@retention_days, retention_days);
    IF @python IS NOT NULL EXEC jobguard.repoint_steps @python;
    -- Agent on Linux has no CmdExec, so there the sweep runs from outside.
    IF @sweep_command IS NOT NULL AND @@VERSION NOT LIKE N'% on Linux%'
    BEGIN
        SELECT @job_id = job_id FROM dbo.sysjobs WHERE name = @job;
        IF @job_id IS NOT NULL
            EXEC jobguard.write_command @job_id, N'sweep', @sweep_command;
        ELSE
        BEGIN
            EXEC @code = dbo.sp_add_job @job_name = @job, @owner_login_name = @owner,
                @description = N'Applies jobguard policies between runs, wakes waiting requests and delivers notices.';
            IF @code = 0
                EXEC @code = dbo.sp_add_jobstep @job_name = @job, @step_name = N'sweep', @subsystem = N'CmdExec',
                    @command = @sweep_command;
            IF @code = 0
                EXEC @code = dbo.sp_add_jobschedule @job_name = @job, @name = @job, @freq_type = 4, @freq_interval = 1,
                    @freq_subday_type = 4, @freq_subday_interval = 5, @active_start_date = 20200101, @active_start_time = 30;
            IF @code = 0 EXEC @code = dbo.sp_add_jobserver @job_name = @job;
            IF ISNULL(@code, 1) <> 0 EXEC jobguard.refuse N'Agent refused to create the job ''{1}''.', @job;
        END;
    END;
    COMMIT;
END;
