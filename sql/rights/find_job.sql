-- Fills in a job's id and name from either, if the caller may act for it (or, with @to_read, look at it).
CREATE PROCEDURE jobguard.find_job
    @job_id uniqueidentifier = NULL OUTPUT,
    @job_name nvarchar(128) = NULL OUTPUT,
    @to_read bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @asked nvarchar(128) = ISNULL(CAST(@job_id AS nvarchar(128)), @job_name), @login nvarchar(128);
    IF @job_id IS NULL
        SELECT @job_id = job_id FROM msdb.dbo.sysjobs WHERE name = @job_name;
    IF @job_id IS NULL
        SELECT TOP (1) @job_id = job_id FROM msdb.dbo.sysjobs WHERE LOWER(name) = LOWER(@job_name) ORDER BY name;

    SET @job_name = NULL;
    IF @to_read = 1
        SELECT @job_name = name FROM msdb.jobguard.visible_jobs WHERE job_id = @job_id;
    ELSE
        SELECT @job_name = name FROM msdb.jobguard.my_jobs WHERE job_id = @job_id;
    IF @job_name IS NOT NULL RETURN;

    IF NOT EXISTS (SELECT 1 FROM msdb.dbo.sysjobs WHERE job_id = @job_id)
        EXEC msdb.jobguard.refuse N'There is no job ''{1}'' on this server. Check the name and the server.', @asked;
    SET @login = SUSER_SNAME();
    EXEC msdb.jobguard.refuse
        N'The login {2} may not act for the job ''{1}''. Have a DBA run `jobguard grants` for it.', @asked, @login;
END;
