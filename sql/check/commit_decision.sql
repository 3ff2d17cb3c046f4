-- The one write of a check or a sweep. The verdict is recorded first; then each change is applied in a
-- transaction of its own, and one that fails is reported without touching the verdict.
CREATE PROCEDURE jobguard.commit_decision
    @job_id uniqueidentifier,
    @version int,
    @token bigint,
    @state nvarchar(max),
    @history_seen int,
    @notify nvarchar(128) = NULL,
    @policies nvarchar(max) = NULL,
    @start nvarchar(max) = NULL,
    @finished nvarchar(max) = NULL,
    @claims nvarchar(max) = NULL,
    @notices nvarchar(max) = NULL,
    @changes nvarchar(max) = NULL,
    @mended nvarchar(max) = NULL,
    @served_before datetime2(3) = NULL,
    @places nvarchar(max) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @item nvarchar(max), @position int = -1, @found int, @on_demand bit, @errors nvarchar(2000),
        @old_errors nvarchar(2000), @kind nvarchar(40), @body nvarchar(4000), @recipient nvarchar(128),
        @shared bit, @again bit, @deadlocks int = 0, @verdict varchar(5) = JSON_VALUE(@start, '$.verdict'),
        @job_name nvarchar(128), @is_current bit;
    EXEC jobguard.find_job @job_id, @job_name OUTPUT;

    BEGIN TRANSACTION;
    EXEC jobguard.lock_job @job_id, 'state';
    SELECT @found = version, @old_errors = effect_error,
        @on_demand = CASE WHEN schedule_id IS NULL THEN 0 ELSE 1 END
    FROM jobguard.jobs
    WHERE job_id = @job_id;
    SET @is_current = CASE WHEN @found = @version THEN 1 ELSE 0 END;
    IF @is_current = 1 AND @on_demand = 1 EXEC jobguard.lock_job @job_id, 'queue', 'Shared';
    -- If another job has taken the last place since the snapshot, the decision is made again.
    IF @is_current = 1 AND @places IS NOT NULL EXEC jobguard.take_places @job_id, @places, @is_current OUTPUT;
    IF @is_current = 1
    BEGIN
        UPDATE jobguard.jobs
        SET version = @version + 1, state = @state, history_seen = @history_seen, notify = @notify,
            policies = ISNULL(@policies, policies), last_name = @job_name
        WHERE job_id = @job_id;
        IF @start IS NOT NULL EXEC jobguard.note_check @job_id, @verdict;
        IF @finished IS NOT NULL EXEC jobguard.record_runs @job_id, @finished, @on_demand;
        IF @served_before IS NOT NULL EXEC jobguard.close_served @job_id, @served_before, @notify;
        IF @mended IS NOT NULL
            UPDATE jobguard.notices SET lasting = 0 WHERE lasting = 1 AND body IN (SELECT value FROM OPENJSON(@mended));
        WHILE @notices IS NOT NULL
        BEGIN
            SELECT TOP (1) @position = position, @kind = kind, @body = body, @recipient = recipient, @shared = shared,
                @again = again
            FROM OPENJSON(@notices)
                WITH (position int, kind nvarchar(40), body nvarchar(4000), recipient nvarchar(128), shared bit, again bit)
            WHERE position > @position
            ORDER BY position;
            IF @@ROWCOUNT = 0 BREAK;
            EXEC jobguard.add_notice @job_id, @kind, @body, @recipient, @shared, @again;
        END;
        IF @start IS NOT NULL EXEC jobguard.record_start @job_id, @token, @start, @claims;
    END;
    ELSE IF NOT EXISTS (SELECT 1 FROM jobguard.runs WHERE job_id = @job_id AND result IS NULL AND token = @token)
    BEGIN
        COMMIT;
        SELECT @job_id AS job_id, 1 AS conflict, CAST(NULL AS nvarchar(2000)) AS errors;
        RETURN;
    END;
    COMMIT;

    SELECT @position = 0, @version = @version + 1;
    WHILE @changes IS NOT NULL
    BEGIN
        SET @item = (SELECT value FROM OPENJSON(@changes) WHERE CAST([key] AS int) = @position);
        IF @item IS NULL BREAK;
        SET @position = @position + 1;
        BEGIN TRY
            EXEC jobguard.apply_change @job_id, @version, @item;
        END TRY
        BEGIN CATCH
            IF ERROR_NUMBER() IN (1205, 51205) AND @deadlocks < 3
                SELECT @deadlocks = @deadlocks + 1, @position = @position - 1;
            ELSE
                SET @errors = LEFT(CONCAT(@errors + N' ', ERROR_MESSAGE()), 2000);
            IF @@TRANCOUNT > 0 ROLLBACK;
        END CATCH;
    END;

    BEGIN TRY
        IF @errors IS NOT NULL
            IF NOT EXISTS (SELECT 1 FROM jobguard.told_today WHERE job_id = @job_id AND kind = N'effect_failed')
                SET @old_errors = NULL;
        IF ISNULL(@errors, N'') <> ISNULL(@old_errors, N'')
        BEGIN
            BEGIN TRANSACTION;
            UPDATE jobguard.jobs SET effect_error = @errors WHERE job_id = @job_id;
            SET @body = N'A change to the job failed, and will be tried again. ' + @errors;
            IF @errors IS NOT NULL EXEC jobguard.add_notice @job_id, N'effect_failed', @body, @notify;
            COMMIT;
        END;
        -- A sweep delivers once, at its end.
        IF @start IS NOT NULL
        BEGIN
            IF (SELECT is_stale FROM jobguard.sweep_health) = 1 EXEC jobguard.tell_of_stale_sweep @job_id;
            EXEC jobguard.deliver @job_id;
        END;
    END TRY
    BEGIN CATCH
        SET @errors = LEFT(CONCAT(@errors + N' ', ERROR_MESSAGE()), 2000);
        IF @@TRANCOUNT > 0 ROLLBACK;
    END CATCH;

    SELECT @job_id AS job_id, 0 AS conflict, @errors AS errors;
    IF @start IS NOT NULL
        SELECT id, job_id, job_name, kind, body, notifier, last_error
        FROM jobguard.undelivered
        WHERE job_id = @job_id AND for_the_sweep = 0
        ORDER BY id;
END;
