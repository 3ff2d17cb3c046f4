-- Makes the steps of every attached job, and the sweep job, start the interpreter @python, a quoted path.
CREATE PROCEDURE jobguard.repoint_steps
    @python nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @options nvarchar(30) = N' -I -X utf8 -m jobguard ', @number int = 1, @job_id uniqueidentifier,
        @step_name nvarchar(128), @command nvarchar(max);
    DECLARE @steps TABLE (number int PRIMARY KEY, job_id uniqueidentifier, step_name nvarchar(128), command nvarchar(max));
    INSERT @steps (number, job_id, step_name, command)
    SELECT ROW_NUMBER() OVER (ORDER BY j.name, s.step_id), s.job_id, s.step_name,
        CONCAT(@python, SUBSTRING(s.command, CHARINDEX(@options, s.command), LEN(s.command)))
    FROM dbo.sysjobsteps AS s
    JOIN dbo.sysjobs AS j ON j.job_id = s.job_id
    LEFT JOIN jobguard.jobs AS g ON g.job_id = s.job_id
    WHERE CHARINDEX(@options, s.command) > 0 AND LEFT(s.command, LEN(@python)) <> @python
        AND (j.name = N'jobguard sweep' OR (g.header = 1 AND s.step_name IN (N'jobguard check', N'jobguard drain')));
    WHILE 1 = 1
    BEGIN
        SELECT @job_id = job_id, @step_name = step_name, @command = command FROM @steps WHERE number = @number;
        IF @@ROWCOUNT = 0 RETURN;
        EXEC jobguard.write_command @job_id, @step_name, @command;
        SET @number = @number + 1;
    END;
END;
