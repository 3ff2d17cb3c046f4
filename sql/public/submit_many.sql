-- Records a request for each object in the JSON array @parameters, and wakes the job as jobguard.submit does.
-- With @report it returns their ids, which rise in the array's order.
CREATE PROCEDURE jobguard.submit_many
    @method nvarchar(max),
    @parameters nvarchar(max),
    @at_utc datetime2(3) = NULL,
    @delay_seconds int = NULL,
    @priority int = 0,
    @report bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @alone bit = CASE WHEN @@TRANCOUNT = 0 AND @@OPTIONS & 2 = 0 THEN 1 ELSE 0 END,
        @job_id uniqueidentifier, @may_act bit, @login nvarchar(128) = SUSER_SNAME(),
        @now datetime2(3) = (SELECT utc FROM msdb.jobguard.clock);
    DECLARE @made TABLE (id bigint);
    -- FOR JSON gives NULL for no rows, as in a trigger whose statement changed none.
    SET @parameters = ISNULL(@parameters, N'[]');
    IF ISJSON(@parameters) = 0
        OR LEFT(LTRIM(REPLACE(REPLACE(REPLACE(LEFT(@parameters, 4000), NCHAR(9), N''), NCHAR(10), N''), NCHAR(13), N'')), 1) <> N'['
        EXEC msdb.jobguard.refuse N'The parameters for ''{1}'' are not a JSON array.', @method;
    IF EXISTS (SELECT 1 FROM OPENJSON(@parameters) WHERE type <> 5 OR DATALENGTH(value) > 2 * 262144)
        EXEC msdb.jobguard.refuse
            N'Each of the parameters for ''{1}'' must be a JSON object of at most 262,144 characters.', @method;
    IF @delay_seconds IS NOT NULL EXEC msdb.jobguard.apply_delay @delay_seconds, @at_utc OUTPUT;
    EXEC msdb.jobguard.find_method @method OUTPUT, @job_id OUTPUT, @may_act OUTPUT;

    INSERT msdb.jobguard.requests
        (job_id, method, parameters, priority, not_before, status, attempts, uncounted_attempts, submitted_by, submitted_at)
    OUTPUT inserted.id INTO @made (id)
    SELECT @job_id, @method, value, ISNULL(@priority, 0), CASE WHEN @at_utc > @now THEN @at_utc END, 'pending', 0, 0, @login, @now
    FROM OPENJSON(@parameters)
    ORDER BY CAST([key] AS int);
    IF @report = 1 SELECT id AS request_id FROM @made ORDER BY id;
    IF @alone = 1 AND EXISTS (SELECT 1 FROM @made) EXEC msdb.jobguard.wake @method;
END;
