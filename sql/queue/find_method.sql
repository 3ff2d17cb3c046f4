-- Finds the job of a method that the caller may submit to, and whether the caller may also wake it.
CREATE PROCEDURE jobguard.find_method
    @method nvarchar(max) OUTPUT,
    @job_id uniqueidentifier OUTPUT,
    @may_act bit OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @login nvarchar(128) = SUSER_SNAME();
    SET @job_id = NULL;
    SELECT @method = m.method, @job_id = m.job_id, @may_act = CASE WHEN mine.job_id IS NULL THEN 0 ELSE 1 END
    FROM msdb.jobguard.methods AS m
    JOIN msdb.dbo.sysjobs AS j ON j.job_id = m.job_id
    LEFT JOIN msdb.jobguard.my_jobs AS mine ON mine.job_id = m.job_id
    WHERE LOWER(m.method) = LOWER(@method);
    -- The job may just have been made again. The sweep hands it its queue, and wakes it.
    IF @job_id IS NULL
        SELECT @method = m.method, @job_id = s.job_id, @may_act = CASE WHEN mine.job_id IS NULL THEN 0 ELSE 1 END
        FROM msdb.jobguard.methods AS m
        JOIN msdb.jobguard.successors AS s ON s.old_id = m.job_id AND s.same_owner = 1
        LEFT JOIN msdb.jobguard.my_jobs AS mine ON mine.job_id = s.job_id
        WHERE LOWER(m.method) = LOWER(@method);
    IF @job_id IS NULL
        EXEC msdb.jobguard.refuse
            N'There is no method ''{1}''. `jobguard attach` registers the methods of an on_demand policy.', @method;
    IF @may_act = 0 AND NOT EXISTS (
        SELECT 1 FROM msdb.jobguard.submitters
        WHERE LOWER(method) = LOWER(@method) AND (SUSER_SID(login_name) = SUSER_SID() OR IS_MEMBER(login_name) = 1)
    )
        EXEC msdb.jobguard.refuse
            N'The login {2} may not submit to ''{1}''. Have a DBA run `jobguard grants --submitter`.', @method, @login;
END;
