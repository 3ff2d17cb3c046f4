-- Agent's tables and procedures, for a T-SQL server that has none. Refusals name Agent's error numbers,
-- and come as Agent's do: by RAISERROR and a return code of 1, which stop no caller.
CREATE TABLE dbo.agent_stand_in (
    fails_with nvarchar(200) NULL,
    returns_one nvarchar(128) NULL,        -- a procedure that is to do nothing but return 1
    renumbers_jumps bit NOT NULL           -- when a step is inserted; versions of SQL Server may differ
);
INSERT dbo.agent_stand_in VALUES (NULL, NULL, 1);
CREATE TABLE dbo.sent_mail (id int IDENTITY, recipient nvarchar(128), subject nvarchar(256), body nvarchar(max));
CREATE TABLE dbo.sysmail_profile (profile_id int IDENTITY, name nvarchar(128));
INSERT dbo.sysmail_profile (name) VALUES (N'default');
CREATE TABLE dbo.sysmail_principalprofile (profile_id int, is_default bit, principal_sid varbinary(85));
INSERT dbo.sysmail_principalprofile VALUES (1, 1, 0x00);
CREATE TABLE dbo.sysoperators (id int IDENTITY PRIMARY KEY, name nvarchar(128) UNIQUE, enabled tinyint DEFAULT 1, email_address nvarchar(100));
CREATE TABLE dbo.syscategories (category_id int IDENTITY PRIMARY KEY, category_class int DEFAULT 1, category_type tinyint DEFAULT 1, name nvarchar(128));
INSERT dbo.syscategories (name) VALUES (N'[Uncategorized (Local)]');
CREATE TABLE dbo.sysjobs (
    job_id uniqueidentifier PRIMARY KEY, originating_server_id int DEFAULT 0, name nvarchar(128) NOT NULL UNIQUE,
    enabled tinyint DEFAULT 1, description nvarchar(512), start_step_id int DEFAULT 1, category_id int DEFAULT 1,
    owner_sid varbinary(85) NOT NULL, notify_level_eventlog int DEFAULT 2, notify_level_email int DEFAULT 0,
    notify_level_netsend int DEFAULT 0, notify_level_page int DEFAULT 0, notify_email_operator_id int DEFAULT 0,
    notify_netsend_operator_id int DEFAULT 0, notify_page_operator_id int DEFAULT 0, delete_level int DEFAULT 0,
    date_created datetime, date_modified datetime, version_number int DEFAULT 1
);
CREATE TABLE dbo.sysjobsteps (
    job_id uniqueidentifier NOT NULL, step_id int NOT NULL, step_name nvarchar(128) NOT NULL, subsystem nvarchar(40),
    command nvarchar(max), flags int, additional_parameters nvarchar(max), cmdexec_success_code int,
    on_success_action tinyint, on_success_step_id int, on_fail_action tinyint, on_fail_step_id int, server nvarchar(128),
    database_name nvarchar(128), database_user_name nvarchar(128), retry_attempts int, retry_interval int,
    os_run_priority int, output_file_name nvarchar(200), proxy_id int
);
CREATE INDEX ix_steps ON dbo.sysjobsteps (job_id, step_id);
CREATE TABLE dbo.sysschedules (
    schedule_id int IDENTITY PRIMARY KEY, name nvarchar(128), owner_sid varbinary(85), enabled int, freq_type int,
    freq_interval int, freq_subday_type int, freq_subday_interval int, freq_relative_interval int,
    freq_recurrence_factor int, active_start_date int, active_end_date int, active_start_time int, active_end_time int,
    version_number int DEFAULT 1
);
CREATE TABLE dbo.sysjobschedules (schedule_id int, job_id uniqueidentifier, PRIMARY KEY (job_id, schedule_id));
CREATE INDEX ix_schedule_jobs ON dbo.sysjobschedules (schedule_id);
CREATE TABLE dbo.sysjobservers (
    job_id uniqueidentifier PRIMARY KEY, server_id int DEFAULT 0, last_run_outcome tinyint DEFAULT 5,
    last_run_date int DEFAULT 0, last_run_time int DEFAULT 0, last_run_duration int DEFAULT 0
);
CREATE TABLE dbo.syssessions (session_id int IDENTITY PRIMARY KEY, agent_start_date datetime);
CREATE TABLE dbo.sysjobactivity (
    session_id int, job_id uniqueidentifier, run_requested_date datetime, start_execution_date datetime,
    stop_execution_date datetime, PRIMARY KEY (session_id, job_id)
);
CREATE TABLE dbo.sysjobhistory (
    instance_id int IDENTITY PRIMARY KEY, job_id uniqueidentifier NOT NULL, step_id int NOT NULL, step_name nvarchar(128) NOT NULL,
    sql_message_id int NOT NULL, sql_severity int NOT NULL, message nvarchar(4000), run_status int NOT NULL, run_date int NOT NULL,
    run_time int NOT NULL, run_duration int NOT NULL, operator_id_emailed int NOT NULL, operator_id_netsent int NOT NULL,
    operator_id_paged int NOT NULL, retries_attempted int NOT NULL, server nvarchar(128) NOT NULL
);
-- On SQL Server every index carries the clustered key.
CREATE INDEX ix_history ON dbo.sysjobhistory (job_id, instance_id);
CREATE TABLE dbo.stop_requests (job_id uniqueidentifier);
CREATE TABLE dbo.sysmaintplan_subplans (job_id uniqueidentifier PRIMARY KEY);
CREATE TABLE dbo.sysalerts (id int IDENTITY, name nvarchar(128), job_id uniqueidentifier);
CREATE TABLE dbo.sysproxies (proxy_id int IDENTITY PRIMARY KEY, name nvarchar(128), enabled tinyint DEFAULT 1, user_sid varbinary(85));
CREATE TABLE dbo.sysproxysubsystem (subsystem_id int, proxy_id int);
CREATE TABLE dbo.sysproxylogin (proxy_id int, sid varbinary(85), flags int DEFAULT 0);
CREATE ROLE SQLAgentUserRole;
CREATE ROLE DatabaseMailUserRole;
GO
CREATE VIEW dbo.stand_in_clock AS
SELECT CAST(DATEADD(minute, ISNULL(offset_minutes, 0), ISNULL(utc, SYSUTCDATETIME())) AS datetime) AS local_time
FROM dbo.jobguard_test_clock;
GO
CREATE PROCEDURE dbo.stand_in_job @job_id uniqueidentifier OUTPUT, @job_name nvarchar(128), @changes_it bit = 1
AS
BEGIN
    DECLARE @owner varbinary(85), @fault nvarchar(200) = (SELECT fails_with FROM msdb.dbo.agent_stand_in);
    IF @fault IS NOT NULL BEGIN RAISERROR(@fault, 16, 1); RETURN 1; END;
    IF @job_id IS NULL SELECT @job_id = job_id FROM msdb.dbo.sysjobs WHERE name = @job_name;
    SELECT @owner = owner_sid FROM msdb.dbo.sysjobs WHERE job_id = @job_id;
    IF @owner IS NULL BEGIN RAISERROR(N'There is no such job (Agent error 14262).', 16, 1); RETURN 1; END;
    IF @owner <> SUSER_SID() AND IS_SRVROLEMEMBER(N'sysadmin') = 0
        BEGIN RAISERROR(N'Only a sysadmin can change another login''s job (Agent error 14525).', 16, 1); RETURN 1; END;
    UPDATE msdb.dbo.sysjobs
    SET version_number = version_number + 1, date_modified = (SELECT local_time FROM msdb.dbo.stand_in_clock)
    WHERE job_id = @job_id AND @changes_it = 1;
END;
GO
CREATE PROCEDURE dbo.stand_in_alert @name nvarchar(128), @new_level int, @id int OUTPUT, @level int OUTPUT
AS
BEGIN
    SET @level = ISNULL(@new_level, @level);
    IF @name = N'' SET @id = 0;
    ELSE IF @name IS NOT NULL SET @id = (SELECT id FROM dbo.sysoperators WHERE name = @name);
    IF @id IS NULL BEGIN RAISERROR(N'There is no such operator (Agent error 14234).', 16, 1); RETURN 1; END;
    IF @id = 0 SET @level = 0;
    ELSE IF @level NOT IN (1, 2, 3) BEGIN RAISERROR(N'The level must be 1, 2 or 3 (Agent error 14266).', 16, 1); RETURN 1; END;
END;
GO
CREATE PROCEDURE dbo.sp_update_job
    @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL, @new_name nvarchar(128) = NULL, @enabled tinyint = NULL,
    @description nvarchar(512) = NULL, @start_step_id int = NULL, @category_name nvarchar(128) = NULL,
    @notify_level_eventlog int = NULL, @notify_level_email int = NULL, @notify_level_netsend int = NULL,
    @notify_level_page int = NULL, @notify_email_operator_name nvarchar(128) = NULL,
    @notify_netsend_operator_name nvarchar(128) = NULL, @notify_page_operator_name nvarchar(128) = NULL, @delete_level int = NULL,
    @owner_login_name nvarchar(128) = NULL
AS
BEGIN
    DECLARE @code int;
    SET NOCOUNT ON;
    DECLARE @email int, @email_level int, @page int, @page_level int, @netsend int, @netsend_level int, @category int;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    SELECT @email = notify_email_operator_id, @email_level = notify_level_email, @page = notify_page_operator_id,
        @page_level = notify_level_page, @netsend = notify_netsend_operator_id, @netsend_level = notify_level_netsend,
        @category = category_id
    FROM dbo.sysjobs WHERE job_id = @job_id;
    EXEC @code = dbo.stand_in_alert @notify_email_operator_name, @notify_level_email, @email OUTPUT, @email_level OUTPUT;
    IF @code <> 0 RETURN 1;
    EXEC @code = dbo.stand_in_alert @notify_page_operator_name, @notify_level_page, @page OUTPUT, @page_level OUTPUT;
    IF @code <> 0 RETURN 1;
    EXEC @code = dbo.stand_in_alert @notify_netsend_operator_name, @notify_level_netsend, @netsend OUTPUT, @netsend_level OUTPUT;
    IF @code <> 0 RETURN 1;
    IF @category_name IS NOT NULL SET @category = (SELECT category_id FROM dbo.syscategories WHERE name = @category_name);
    IF @category IS NULL BEGIN RAISERROR(N'There is no such category (Agent error 14234).', 16, 1); RETURN 1; END;
    IF @start_step_id < 1 OR @start_step_id > (SELECT COUNT(*) + 1 FROM dbo.sysjobsteps WHERE job_id = @job_id)
        BEGIN RAISERROR(N'@start_step_id is out of range (Agent error 14266).', 16, 1); RETURN 1; END;
    UPDATE dbo.sysjobs
    SET name = ISNULL(@new_name, name), enabled = ISNULL(@enabled, enabled), description = NULLIF(ISNULL(@description, description), N''),
        owner_sid = CASE WHEN @owner_login_name IS NULL THEN owner_sid ELSE SUSER_SID(@owner_login_name) END,
        start_step_id = ISNULL(@start_step_id, start_step_id), category_id = @category,
        notify_level_eventlog = ISNULL(@notify_level_eventlog, notify_level_eventlog),
        notify_email_operator_id = @email, notify_level_email = @email_level, notify_page_operator_id = @page,
        notify_level_page = @page_level, notify_netsend_operator_id = @netsend, notify_level_netsend = @netsend_level,
        delete_level = ISNULL(@delete_level, delete_level)
    WHERE job_id = @job_id;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_add_job
    @job_name nvarchar(128), @enabled tinyint = 1, @description nvarchar(512) = NULL, @category_name nvarchar(128) = NULL,
    @owner_login_name nvarchar(128) = NULL, @notify_level_eventlog int = 2, @notify_level_email int = 0,
    @notify_level_netsend int = 0, @notify_level_page int = 0, @notify_email_operator_name nvarchar(128) = NULL,
    @notify_netsend_operator_name nvarchar(128) = NULL, @notify_page_operator_name nvarchar(128) = NULL, @delete_level int = 0
AS
BEGIN
    DECLARE @code int;
    SET NOCOUNT ON;
    DECLARE @job_id uniqueidentifier = NEWID(), @owner varbinary(85) = SUSER_SID(ISNULL(@owner_login_name, SUSER_SNAME()));
    IF @owner IS NULL BEGIN RAISERROR(N'There is no such login (Agent error 14234).', 16, 1); RETURN 1; END;
    IF EXISTS (SELECT 1 FROM dbo.sysjobs WHERE name = @job_name) BEGIN RAISERROR(N'The job exists (Agent error 14261).', 16, 1); RETURN 1; END;
    INSERT dbo.sysjobs (job_id, name, owner_sid, date_created) SELECT @job_id, @job_name, @owner, local_time FROM dbo.stand_in_clock;
    EXEC @code = dbo.sp_update_job @job_id, NULL, NULL, @enabled, @description, NULL, @category_name, @notify_level_eventlog,
        @notify_level_email, @notify_level_netsend, @notify_level_page, @notify_email_operator_name,
        @notify_netsend_operator_name, @notify_page_operator_name, @delete_level;
    IF @code <> 0 RETURN 1;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_add_jobserver @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL
AS
BEGIN
    DECLARE @code int;
    IF EXISTS (SELECT 1 FROM dbo.agent_stand_in WHERE returns_one = N'sp_add_jobserver') RETURN 1;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    INSERT dbo.sysjobservers (job_id) VALUES (@job_id);
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_delete_job @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL
AS
BEGIN
    DECLARE @code int;
    IF EXISTS (SELECT 1 FROM dbo.agent_stand_in WHERE returns_one = N'sp_delete_job') RETURN 1;
    SET NOCOUNT ON;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    IF EXISTS (SELECT 1 FROM dbo.sysmaintplan_subplans WHERE job_id = @job_id) BEGIN RAISERROR(N'A plan has the job (Agent error 547).', 16, 1); RETURN 1; END;
    BEGIN TRANSACTION;
    DELETE dbo.sysschedules
    WHERE schedule_id IN (SELECT schedule_id FROM dbo.sysjobschedules WHERE job_id = @job_id)
        AND schedule_id NOT IN (SELECT schedule_id FROM dbo.sysjobschedules WHERE job_id <> @job_id);
    DELETE dbo.sysjobschedules WHERE job_id = @job_id;
    DELETE dbo.sysjobsteps WHERE job_id = @job_id;
    DELETE dbo.sysjobservers WHERE job_id = @job_id;
    DELETE dbo.sysjobhistory WHERE job_id = @job_id;
    DELETE dbo.sysjobactivity WHERE job_id = @job_id;
    DELETE dbo.sysjobs WHERE job_id = @job_id;
    UPDATE dbo.sysalerts SET job_id = '00000000-0000-0000-0000-000000000000' WHERE job_id = @job_id;
    COMMIT;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_start_job @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL, @output_flag int = 1
AS
BEGIN
    DECLARE @code int;
    SET NOCOUNT ON;
    EXEC @code = msdb.dbo.stand_in_job @job_id OUTPUT, @job_name, 0;
    IF @code <> 0 RETURN 1;
    IF EXISTS (
        SELECT 1 FROM msdb.dbo.sysjobactivity
        WHERE job_id = @job_id AND stop_execution_date IS NULL AND session_id = (SELECT MAX(session_id) FROM msdb.dbo.syssessions)
    )
        BEGIN RAISERROR(N'The job is already running (Agent error 22022).', 16, 1); RETURN 1; END;
    DELETE msdb.dbo.sysjobactivity WHERE job_id = @job_id;
    INSERT msdb.dbo.sysjobactivity (session_id, job_id, run_requested_date) SELECT MAX(session_id), @job_id, GETDATE() FROM msdb.dbo.syssessions;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_stop_job @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL
AS
BEGIN
    DECLARE @code int;
    SET NOCOUNT ON;
    EXEC @code = msdb.dbo.stand_in_job @job_id OUTPUT, @job_name, 0;
    IF @code <> 0 RETURN 1;
    IF NOT EXISTS (SELECT 1 FROM msdb.dbo.sysjobactivity WHERE job_id = @job_id AND stop_execution_date IS NULL)
        BEGIN RAISERROR(N'The job is not running (Agent error 22022).', 16, 1); RETURN 1; END;
    INSERT msdb.dbo.stop_requests (job_id) VALUES (@job_id);
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.stand_in_verify_step
    @job_id uniqueidentifier, @step_id int, @subsystem nvarchar(40), @on_success_action int, @on_success_step_id int,
    @on_fail_action int, @on_fail_step_id int, @output_file_name nvarchar(200), @proxy_id int
AS
BEGIN
    DECLARE @owner varbinary(85) = (SELECT owner_sid FROM dbo.sysjobs WHERE job_id = @job_id);
    IF @on_success_action NOT IN (1, 2, 3, 4) OR @on_fail_action NOT IN (1, 2, 3, 4)
        BEGIN RAISERROR(N'An action must be 1 to 4 (Agent error 14266).', 16, 1); RETURN 1; END;
    IF (@on_success_action = 4 AND (@on_success_step_id < 1 OR @on_success_step_id = @step_id))
        OR (@on_fail_action = 4 AND (@on_fail_step_id < 1 OR @on_fail_step_id = @step_id))
        BEGIN RAISERROR(N'A step cannot go to itself or below 1 (Agent error 14235).', 16, 1); RETURN 1; END;
    IF @output_file_name IS NOT NULL AND IS_SRVROLEMEMBER(N'sysadmin') = 0
        BEGIN RAISERROR(N'Only a sysadmin can name an output file (Agent error 14582).', 16, 1); RETURN 1; END;
    IF @proxy_id IS NOT NULL AND @subsystem = N'TSQL' BEGIN RAISERROR(N'A T-SQL step cannot have a proxy (Agent error 14517).', 16, 1); RETURN 1; END;
    IF @proxy_id IS NOT NULL AND (
        NOT EXISTS (SELECT 1 FROM dbo.sysproxysubsystem WHERE proxy_id = @proxy_id)
        OR (IS_SRVROLEMEMBER(N'sysadmin', SUSER_SNAME(@owner)) = 0
            AND NOT EXISTS (SELECT 1 FROM dbo.sysproxylogin WHERE proxy_id = @proxy_id AND sid = @owner))
    ) BEGIN RAISERROR(N'The proxy is not allowed for this subsystem and owner (Agent error 14516).', 16, 1); RETURN 1; END;
END;
GO
CREATE PROCEDURE dbo.sp_add_jobstep
    @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL, @step_id int = NULL, @step_name nvarchar(128),
    @subsystem nvarchar(40) = N'TSQL', @command nvarchar(max) = NULL, @additional_parameters nvarchar(max) = NULL,
    @cmdexec_success_code int = 0, @on_success_action tinyint = 1, @on_success_step_id int = 0, @on_fail_action tinyint = 2,
    @on_fail_step_id int = 0, @server nvarchar(128) = NULL, @database_name nvarchar(128) = NULL,
    @database_user_name nvarchar(128) = NULL, @retry_attempts int = 0, @retry_interval int = 0, @os_run_priority int = 0,
    @output_file_name nvarchar(200) = NULL, @flags int = 0, @proxy_name nvarchar(128) = NULL
AS
BEGIN
    DECLARE @code int;
    SET NOCOUNT ON;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    DECLARE @next int = (SELECT COUNT(*) + 1 FROM dbo.sysjobsteps WHERE job_id = @job_id),
        @proxy_id int = (SELECT proxy_id FROM dbo.sysproxies WHERE name = @proxy_name);
    SET @step_id = ISNULL(@step_id, @next);
    IF @step_id NOT BETWEEN 1 AND @next BEGIN RAISERROR(N'@step_id is out of range (Agent error 14266).', 16, 1); RETURN 1; END;
    IF EXISTS (SELECT 1 FROM dbo.sysjobsteps WHERE job_id = @job_id AND step_name = @step_name)
        BEGIN RAISERROR(N'The step exists (Agent error 14261).', 16, 1); RETURN 1; END;
    EXEC @code = dbo.stand_in_verify_step @job_id, @step_id, @subsystem, @on_success_action, @on_success_step_id, @on_fail_action,
        @on_fail_step_id, @output_file_name, @proxy_id;
    IF @code <> 0 RETURN 1;
    DECLARE @shift int = (SELECT COUNT(*) FROM dbo.agent_stand_in WHERE renumbers_jumps = 1 AND @step_id < @next);
    UPDATE dbo.sysjobsteps
    SET step_id = step_id + CASE WHEN step_id >= @step_id THEN 1 ELSE 0 END,
        on_success_step_id = on_success_step_id + CASE WHEN on_success_step_id >= @step_id THEN @shift ELSE 0 END,
        on_fail_step_id = on_fail_step_id + CASE WHEN on_fail_step_id >= @step_id THEN @shift ELSE 0 END
    WHERE job_id = @job_id;
    INSERT dbo.sysjobsteps VALUES (@job_id, @step_id, @step_name, @subsystem, @command, @flags, @additional_parameters,
        @cmdexec_success_code, @on_success_action, @on_success_step_id, @on_fail_action, @on_fail_step_id, @server,
        @database_name, @database_user_name, @retry_attempts, @retry_interval, @os_run_priority, @output_file_name, @proxy_id);
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_update_jobstep
    @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL, @step_id int, @command nvarchar(max) = NULL,
    @additional_parameters nvarchar(max) = NULL, @on_success_action tinyint = NULL, @on_success_step_id int = NULL,
    @on_fail_action tinyint = NULL, @on_fail_step_id int = NULL, @step_name nvarchar(128) = NULL,
    @subsystem nvarchar(40) = NULL, @database_name nvarchar(128) = NULL, @cmdexec_success_code int = NULL
AS
BEGIN
    DECLARE @code int;
    IF EXISTS (SELECT 1 FROM dbo.agent_stand_in WHERE returns_one = N'sp_update_jobstep') RETURN 1;
    SET NOCOUNT ON;
    DECLARE @file nvarchar(200), @proxy_id int;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    SELECT @subsystem = ISNULL(@subsystem, subsystem), @file = output_file_name, @proxy_id = proxy_id,
        @on_success_action = ISNULL(@on_success_action, on_success_action), @on_fail_action = ISNULL(@on_fail_action, on_fail_action),
        @on_success_step_id = ISNULL(@on_success_step_id, on_success_step_id), @on_fail_step_id = ISNULL(@on_fail_step_id, on_fail_step_id)
    FROM dbo.sysjobsteps WHERE job_id = @job_id AND step_id = @step_id;
    IF @subsystem IS NULL BEGIN RAISERROR(N'There is no such step (Agent error 14262).', 16, 1); RETURN 1; END;
    EXEC @code = dbo.stand_in_verify_step @job_id, @step_id, @subsystem, @on_success_action, @on_success_step_id, @on_fail_action,
        @on_fail_step_id, @file, @proxy_id;
    IF @code <> 0 RETURN 1;
    UPDATE dbo.sysjobsteps
    SET step_name = ISNULL(@step_name, step_name), subsystem = @subsystem, database_name = ISNULL(@database_name, database_name),
        cmdexec_success_code = ISNULL(@cmdexec_success_code, cmdexec_success_code),
        command = ISNULL(@command, command), additional_parameters = @additional_parameters, on_success_action = @on_success_action,
        on_success_step_id = @on_success_step_id, on_fail_action = @on_fail_action, on_fail_step_id = @on_fail_step_id
    WHERE job_id = @job_id AND step_id = @step_id;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_delete_jobstep @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL, @step_id int
AS
BEGIN
    DECLARE @code int;
    SET NOCOUNT ON;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    DELETE dbo.sysjobsteps WHERE job_id = @job_id AND @step_id IN (0, step_id);
    IF @@ROWCOUNT = 0 BEGIN RAISERROR(N'@step_id is out of range (Agent error 14266).', 16, 1); RETURN 1; END;
    UPDATE dbo.sysjobsteps
    SET step_id = step_id - CASE WHEN step_id > @step_id THEN 1 ELSE 0 END,
        on_success_step_id = on_success_step_id - CASE WHEN on_success_step_id > @step_id THEN 1 ELSE 0 END,
        on_fail_step_id = on_fail_step_id - CASE WHEN on_fail_step_id > @step_id THEN 1 ELSE 0 END
    WHERE job_id = @job_id;
    UPDATE dbo.sysjobsteps SET on_success_action = 1, on_success_step_id = 0 WHERE job_id = @job_id AND on_success_step_id = @step_id;
    UPDATE dbo.sysjobsteps SET on_fail_action = 2, on_fail_step_id = 0 WHERE job_id = @job_id AND on_fail_step_id = @step_id;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_update_schedule
    @schedule_id int, @enabled tinyint = NULL, @active_start_date int = NULL, @active_start_time int = NULL,
    @freq_subday_interval int = NULL, @active_end_date int = NULL, @active_end_time int = NULL
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @owner varbinary(85), @repeats bit, @ends int, @last_day int,
        @fault nvarchar(200) = (SELECT fails_with FROM msdb.dbo.agent_stand_in);
    IF @fault IS NOT NULL BEGIN RAISERROR(@fault, 16, 1); RETURN 1; END;
    SELECT @owner = owner_sid, @repeats = CASE WHEN freq_subday_type IN (2, 4, 8) THEN 1 ELSE 0 END, @ends = ISNULL(@active_end_time, active_end_time),
        @last_day = ISNULL(@active_end_date, active_end_date), @enabled = ISNULL(@enabled, enabled),
        @active_start_date = ISNULL(@active_start_date, active_start_date),
        @active_start_time = ISNULL(@active_start_time, active_start_time)
    FROM msdb.dbo.sysschedules WHERE schedule_id = @schedule_id;
    IF @owner IS NULL BEGIN RAISERROR(N'There is no such schedule (Agent error 14262).', 16, 1); RETURN 1; END;
    IF @owner <> SUSER_SID() AND IS_SRVROLEMEMBER(N'sysadmin') = 0
        BEGIN RAISERROR(N'Only the owner of a schedule or a sysadmin can change it (Agent error 14394).', 16, 1); RETURN 1; END;
    IF @repeats = 1 AND @active_start_time = @ends BEGIN RAISERROR(N'The schedule starts as it ends (Agent error 14278).', 16, 1); RETURN 1; END;
    IF @active_start_date NOT BETWEEN 19900101 AND @last_day BEGIN RAISERROR(N'The start date is not valid (Agent error 14266).', 16, 1); RETURN 1; END;
    UPDATE msdb.dbo.sysschedules
    SET enabled = @enabled, active_start_date = @active_start_date, active_start_time = @active_start_time,
        active_end_date = @last_day, active_end_time = @ends,
        freq_subday_interval = ISNULL(@freq_subday_interval, freq_subday_interval), version_number = version_number + 1
    WHERE schedule_id = @schedule_id;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_attach_schedule @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL, @schedule_id int
AS
BEGIN
    DECLARE @code int;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    INSERT dbo.sysjobschedules (schedule_id, job_id) VALUES (@schedule_id, @job_id);
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_add_jobschedule
    @job_id uniqueidentifier = NULL, @job_name nvarchar(128) = NULL, @name nvarchar(128), @enabled tinyint = 1, @freq_type int = 1,
    @freq_interval int = 0, @freq_subday_type int = 0, @freq_subday_interval int = 0, @freq_relative_interval int = 0,
    @freq_recurrence_factor int = 0, @active_start_date int = 20200101, @active_end_date int = 99991231,
    @active_start_time int = 0, @active_end_time int = 235959
AS
BEGIN
    DECLARE @code int;
    SET NOCOUNT ON;
    DECLARE @schedule_id int;
    EXEC @code = dbo.stand_in_job @job_id OUTPUT, @job_name;
    IF @code <> 0 RETURN 1;
    IF @freq_subday_type = 2 AND @freq_subday_interval < 10 BEGIN RAISERROR(N'The schedule repeats too often (Agent error 14278).', 16, 1); RETURN 1; END;
    INSERT dbo.sysschedules (name, owner_sid, enabled, freq_type, freq_interval, freq_subday_type, freq_subday_interval,
        freq_relative_interval, freq_recurrence_factor, active_start_date, active_end_date, active_start_time, active_end_time)
    SELECT @name, owner_sid, @enabled, @freq_type, @freq_interval, @freq_subday_type, @freq_subday_interval, @freq_relative_interval,
        @freq_recurrence_factor, @active_start_date, @active_end_date, @active_start_time, ISNULL(NULLIF(@active_end_time, 0), 235959)
    FROM dbo.sysjobs WHERE job_id = @job_id;
    SET @schedule_id = SCOPE_IDENTITY();
    EXEC @code = dbo.sp_attach_schedule @job_id, NULL, @schedule_id;
    IF @code <> 0 RETURN 1;
    RETURN 0;
END;
GO
CREATE PROCEDURE dbo.sp_add_operator @name nvarchar(128), @email_address nvarchar(100) = NULL
AS INSERT dbo.sysoperators (name, email_address) VALUES (@name, @email_address);
GO
CREATE PROCEDURE dbo.sp_delete_operator @name nvarchar(128)
AS
BEGIN
    DECLARE @id int = (SELECT id FROM dbo.sysoperators WHERE name = @name);
    UPDATE dbo.sysjobs SET notify_email_operator_id = 0, notify_level_email = 0 WHERE notify_email_operator_id = @id;
    UPDATE dbo.sysjobs SET notify_page_operator_id = 0, notify_level_page = 0 WHERE notify_page_operator_id = @id;
    DELETE dbo.sysoperators WHERE id = @id;
END;
GO
CREATE PROCEDURE dbo.sp_add_category @name nvarchar(128) AS INSERT dbo.syscategories (name) VALUES (@name);
GO
CREATE PROCEDURE dbo.sp_delete_category @class varchar(8), @name nvarchar(128) AS DELETE dbo.syscategories WHERE name = @name;
GO
CREATE PROCEDURE dbo.sp_update_alert @name nvarchar(128), @job_name nvarchar(128)
AS UPDATE dbo.sysalerts SET job_id = (SELECT job_id FROM dbo.sysjobs WHERE name = @job_name) WHERE name = @name;
GO
CREATE PROCEDURE dbo.sp_grant_proxy_to_subsystem @proxy_name nvarchar(128), @subsystem_id int
AS INSERT dbo.sysproxysubsystem SELECT @subsystem_id, proxy_id FROM dbo.sysproxies WHERE name = @proxy_name;
GO
CREATE PROCEDURE dbo.sp_grant_login_to_proxy @login_name nvarchar(128), @proxy_name nvarchar(128)
AS INSERT dbo.sysproxylogin (proxy_id, sid) SELECT proxy_id, SUSER_SID(@login_name) FROM dbo.sysproxies WHERE name = @proxy_name;
GO
CREATE PROCEDURE dbo.sp_notify_operator
    @profile_name nvarchar(128) = NULL, @name nvarchar(128), @subject nvarchar(256), @body nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    IF NOT EXISTS (SELECT 1 FROM dbo.sysoperators WHERE name = @name AND enabled = 1 AND email_address IS NOT NULL)
        BEGIN RAISERROR(N'The operator is missing, disabled or has no address (Agent error 14262).', 16, 1); RETURN 1; END;
    IF NOT EXISTS (SELECT 1 FROM dbo.sysmail_profile) BEGIN RAISERROR(N'No mail profile is configured (Agent error 14636).', 16, 1); RETURN 1; END;
    INSERT dbo.sent_mail (recipient, subject, body) VALUES (@name, @subject, @body);
    RETURN 0;
END;
