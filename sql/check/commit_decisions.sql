-- Writes a sweep's decisions, given as a JSON array, in one round trip. One job's fault stops no other.
CREATE PROCEDURE jobguard.commit_decisions
    @decisions nvarchar(max)
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @position int = -1, @decision nvarchar(max), @job_id uniqueidentifier, @version int, @token bigint,
        @state nvarchar(max), @history_seen int, @notify nvarchar(128), @policies nvarchar(max), @finished nvarchar(max),
        @notices nvarchar(max), @changes nvarchar(max), @mended nvarchar(max), @served_before datetime2(3),
        @places nvarchar(max), @error nvarchar(2000), @number int;
    DECLARE @all TABLE (position int PRIMARY KEY, decision nvarchar(max));
    INSERT @all (position, decision) SELECT CAST([key] AS int), value FROM OPENJSON(@decisions);
    WHILE 1 = 1
    BEGIN
        SET @position = @position + 1;
        SET @decision = (SELECT decision FROM @all WHERE position = @position);
        IF @decision IS NULL RETURN;
        SELECT @job_id = job_id, @version = version, @token = token, @history_seen = history_seen,
            @notify = notify, @served_before = served_before, @mended = mended, @places = places, @changes = changes,
            @state = JSON_QUERY(@decision, '$.state'), @policies = JSON_QUERY(@decision, '$.policies'),
            @finished = JSON_QUERY(@decision, '$.finished'), @notices = JSON_QUERY(@decision, '$.notices')
        FROM OPENJSON(@decision) WITH (
            job_id nvarchar(36), version int, token bigint, history_seen int, notify nvarchar(128), served_before datetime2(3),
            mended nvarchar(max) AS JSON, places nvarchar(max) AS JSON, changes nvarchar(max) AS JSON
        );
        BEGIN TRY
            EXEC jobguard.commit_decision @job_id, @version, @token, @state, @history_seen, @notify, @policies,
                @finished = @finished, @notices = @notices, @changes = @changes, @mended = @mended,
                @served_before = @served_before, @places = @places;
        END TRY
        BEGIN CATCH
            SELECT @error = ERROR_MESSAGE(), @number = ERROR_NUMBER();
            IF @@TRANCOUNT > 0 ROLLBACK;
            -- After a deadlock, or a deletion, the sweep looks at the job again.
            SELECT @job_id AS job_id, @error AS errors, 1 AS refused,
                CASE WHEN @number IN (1205, 51205) OR NOT EXISTS (SELECT 1 FROM dbo.sysjobs WHERE job_id = @job_id)
                    THEN 1 ELSE 0 END AS conflict;
        END CATCH;
    END;
END;
