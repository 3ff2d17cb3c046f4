-- Finds the pending request with a coalesce name, and gives it the earlier time and the higher priority.
-- The update locks it until the caller commits, so that no drain runs it before the caller's data can be seen.
-- One that another open transaction holds is passed over: a second request loses nothing, and a wait could deadlock.
CREATE PROCEDURE jobguard.join_pending
    @job_id uniqueidentifier,
    @coalesce_hash varbinary(32),
    @at_utc datetime2(3),
    @priority int,
    @alone bit,
    @request_id bigint OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @name_lock uniqueidentifier = CAST(CAST(@coalesce_hash AS binary(16)) AS uniqueidentifier);
    -- Submits that commit at once can afford to take turns, so a burst of them makes one request.
    IF @alone = 1
    BEGIN
        EXEC msdb.jobguard.lock_job @name_lock, 'name';
        EXEC msdb.jobguard.lock_job @job_id, 'queue', 'Shared';
    END;
    SELECT TOP (1) @request_id = id FROM msdb.jobguard.requests WITH (UPDLOCK, READPAST, ROWLOCK, READCOMMITTED)
    WHERE coalesce_hash = @coalesce_hash AND coalesce_hash IS NOT NULL AND finished_at IS NULL AND status = 'pending';
    IF @request_id IS NULL RETURN;
    UPDATE msdb.jobguard.requests
    SET priority = CASE WHEN @priority > priority THEN @priority ELSE priority END,
        not_before = CASE WHEN @at_utc < not_before THEN @at_utc WHEN @at_utc IS NOT NULL THEN not_before END
    WHERE id = @request_id AND status = 'pending';
    IF @@ROWCOUNT = 0 SET @request_id = NULL;
END;
