-- The rest of jobguard.[check]. @objections are those of the start's stretch, or NULL if the timetable has none for it.
-- A start that @is_plain has no pause and no live test, and changes nothing but the ledger.
CREATE PROCEDURE jobguard.judge_start
    @job_id uniqueidentifier,
    @run_date int,
    @run_time int,
    @started datetime2(3),
    @objections nvarchar(max),
    @is_plain bit,
    @sweep_is_stale bit
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @verdict varchar(5), @policy nvarchar(128), @reason nvarchar(2000), @until datetime2(3), @headline nvarchar(2000),
        @replicas nvarchar(max), @watched nvarchar(max), @places nvarchar(max), @queue nvarchar(max), @sleeps bit, @run_id bigint;

    IF @is_plain = 0 AND @objections IS NOT NULL
    BEGIN
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        SELECT @replicas = t.replicas, @watched = t.watched, @places = t.places,
            @queue = CASE WHEN g.schedule_id IS NOT NULL THEN t.queue END
        FROM jobguard.jobs AS g
        JOIN jobguard.timetables AS t ON t.id = g.timetable_id
        WHERE g.job_id = @job_id;
        IF @replicas IS NOT NULL EXEC jobguard.test_replicas @replicas, @objections OUTPUT;
        IF @watched IS NOT NULL EXEC jobguard.test_freshness @job_id, @watched, @sweep_is_stale, @objections OUTPUT;
    END;

    IF @is_plain = 0
    BEGIN
        BEGIN TRANSACTION;
        EXEC jobguard.lock_job @job_id, 'state';
        IF @queue IS NOT NULL EXEC jobguard.test_queue @job_id, @queue, @objections OUTPUT, @sleeps OUTPUT;
        IF @places IS NOT NULL EXEC jobguard.test_places @job_id, @places, @objections OUTPUT;
    END;
    EXEC jobguard.weigh_objections @job_id, @started, @sweep_is_stale, @objections OUTPUT,
        @verdict OUTPUT, @policy OUTPUT, @reason OUTPUT, @until OUTPUT, @headline OUTPUT;
    INSERT jobguard.runs (job_id, started_at, run_date, run_time, verdict, worked, policy, reason, skip_until, objections)
    VALUES (
        @job_id, @started, @run_date, @run_time, @verdict, CASE @verdict WHEN 'run' THEN 1 WHEN 'error' THEN 0 END,
        @policy, @reason, @until, @objections
    );
    IF @is_plain = 0
    BEGIN
        SET @run_id = SCOPE_IDENTITY();
        IF @queue IS NOT NULL AND @verdict = 'run'
        BEGIN
            SET @queue = JSON_QUERY(@queue, '$.claims');
            EXEC jobguard.claim_for_run @job_id, @run_id, @queue;
        END;
        -- The room has been tested, so @places sets no limit. A start that does no work gives back a place kept for it.
        IF @places IS NOT NULL AND @verdict <> 'run' SET @places = N'[]';
        IF @places IS NOT NULL EXEC jobguard.take_places @job_id, @places, NULL;
        EXEC jobguard.note_check @job_id, @verdict;
        COMMIT;
    END;

    IF @sleeps = 1
    BEGIN TRY
        EXEC jobguard.sleep @job_id;
    END TRY
    BEGIN CATCH
        PRINT CONCAT(N'The schedule could not be switched off: ', ERROR_MESSAGE());
        IF @@TRANCOUNT > 0 ROLLBACK;
    END CATCH;

    IF @verdict = 'run'
        PRINT @headline;
    ELSE
        EXEC jobguard.refuse N'{1}', @headline;
END;
