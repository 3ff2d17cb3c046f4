-- Does one action to every selected job that the caller may act for. One job's refusal stops no other.
-- A job's exact name selects that job alone; otherwise * and ? are wildcards. With @by_name = 0 the caller
-- has matched a pattern itself, and the name counts as that pattern would.
CREATE PROCEDURE jobguard.control
    @action varchar(12),
    @job_name nvarchar(128),
    @category nvarchar(128),
    @reason nvarchar(1000),
    @until datetime2(3) = NULL,
    @by_name bit = 1
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    DECLARE @job_id uniqueidentifier, @name nvarchar(128), @errors nvarchar(2000), @like nvarchar(400),
        @alone bit = CASE WHEN @@TRANCOUNT = 0 THEN 1 ELSE 0 END, @deadlocks int = 0, @named bit,
        @fault nvarchar(200);
    DECLARE @selected TABLE (job_id uniqueidentifier, name nvarchar(128));
    IF @job_name IS NULL AND @category IS NULL
        EXEC jobguard.refuse N'Give @job_name, which may have * and ? as wildcards, or @category.';
    SELECT @job_id = job_id FROM dbo.sysjobs WHERE name = @job_name AND @category IS NULL;
    IF @job_id IS NOT NULL
    BEGIN
        EXEC jobguard.find_job @job_id;
        INSERT @selected (job_id, name) VALUES (@job_id, @job_name);
    END;
    ELSE
    BEGIN
        SET @like = REPLACE(REPLACE(LOWER(ISNULL(@job_name, N'*')), N'!', N'!!'), N'[', N'![');
        SET @like = REPLACE(REPLACE(REPLACE(REPLACE(@like, N'%', N'!%'), N'_', N'!_'), N'*', N'%'), N'?', N'_');
        INSERT @selected (job_id, name)
        SELECT j.job_id, j.name
        FROM jobguard.my_jobs AS m
        JOIN dbo.sysjobs AS j ON j.job_id = m.job_id
        LEFT JOIN dbo.syscategories AS c ON c.category_id = j.category_id
        WHERE LOWER(j.name) LIKE @like ESCAPE N'!' AND (@category IS NULL OR LOWER(c.name) = LOWER(@category)) AND (
            (@action = 'pause' AND j.name <> N'jobguard sweep')
            OR j.job_id IN (
                SELECT job_id FROM jobguard.jobs
                UNION SELECT job_id FROM jobguard.successors
                UNION SELECT job_id FROM jobguard.header_steps
            )
        );
    END;
    SET @name = ISNULL(@job_name, @category);
    IF NOT EXISTS (SELECT 1 FROM @selected)
        EXEC jobguard.refuse N'No attached job that you may act for matches ''{1}''. The wildcards are * and ?.', @name;

    WHILE 1 = 1
    BEGIN
        SELECT TOP (1) @job_id = job_id, @name = name FROM @selected ORDER BY name;
        IF @@ROWCOUNT = 0 BREAK;
        DELETE @selected WHERE job_id = @job_id;
        BEGIN TRY
            SET @named = CASE WHEN LOWER(@name) = LOWER(@job_name) THEN @by_name ELSE 0 END;
            EXEC jobguard.control_job @job_id, @action, @reason, @until, @named, @fault OUTPUT;
            PRINT CONCAT(@action, N': ', @name, N': ' + @fault);
            IF @fault IS NOT NULL SET @errors = LEFT(CONCAT(@errors + N' ', @name, N': ', @fault), 2000);
        END TRY
        BEGIN CATCH
            IF @@TRANCOUNT > 0 ROLLBACK;
            IF ERROR_NUMBER() NOT IN (1205, 51205)
                SET @errors = LEFT(CONCAT(@errors + N' ', @name, N': ', ERROR_MESSAGE()), 2000);
            ELSE IF @alone = 0 OR @deadlocks = 3
                THROW;
            ELSE
            BEGIN
                SET @deadlocks = @deadlocks + 1;
                INSERT @selected (job_id, name) VALUES (@job_id, @name);
            END;
        END CATCH;
    END;
    IF @errors IS NOT NULL EXEC jobguard.refuse N'{1}', @errors;
END;
