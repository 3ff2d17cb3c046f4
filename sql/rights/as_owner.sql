-- Makes one Agent call: directly for a sysadmin or the owner, and for anyone else as the owner's login.
CREATE PROCEDURE jobguard.as_owner
    @job_id uniqueidentifier,
    @setting varchar(20),
    @target int = 0,
    @a int = NULL,
    @b int = NULL,
    @text nvarchar(max) = NULL,
    @fail_action int = NULL,
    @fail_step int = NULL
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @owner_sid varbinary(85), @owner nvarchar(128), @caller nvarchar(128) = SUSER_SNAME();
    -- Agent's procedures read the row with no lock and write every column back, which would undo an edit in between.
    IF @setting IN ('schedule_start', 'schedule_enabled')
        SELECT @owner_sid = owner_sid FROM msdb.dbo.sysschedules WITH (UPDLOCK) WHERE schedule_id = @target;
    ELSE
        SELECT @owner_sid = owner_sid FROM msdb.dbo.sysjobs WITH (UPDLOCK) WHERE job_id = @job_id;

    IF IS_SRVROLEMEMBER(N'sysadmin') = 1 OR @owner_sid = SUSER_SID()
    BEGIN
        EXEC msdb.jobguard.call_agent @job_id, @setting, @target, @a, @b, @text, @fail_action, @fail_step;
        RETURN;
    END;

    SET @owner = SUSER_SNAME(@owner_sid);
    IF @owner IS NULL OR ISNULL(HAS_PERMS_BY_NAME(QUOTENAME(@owner), N'LOGIN', N'IMPERSONATE'), 0) = 0
        EXEC msdb.jobguard.refuse
            N'The login {1} may not act as the owner {2}. Have a DBA run `jobguard grants` for the job.', @caller, @owner;
    -- The switch ends with the inner batch, however that ends.
    EXEC sp_executesql
        N'EXECUTE AS LOGIN = @owner;
        IF IS_SRVROLEMEMBER(N''sysadmin'') = 1
            THROW 50000, N''jobguard never impersonates a sysadmin. Give the job and its schedule another owner.'', 1;
        EXEC msdb.jobguard.call_agent @job_id, @setting, @target, @a, @b, @text, @fail_action, @fail_step;
        REVERT;',
        N'@owner nvarchar(128), @job_id uniqueidentifier, @setting varchar(20), @target int, @a int, @b int, @text nvarchar(max),
        @fail_action int, @fail_step int',
        @owner, @job_id, @setting, @target, @a, @b, @text, @fail_action, @fail_step;
END;
