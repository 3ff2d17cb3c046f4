-- Records a request and wakes its job, in one transaction.
-- Inside a caller's transaction it only records: call jobguard.wake after the commit, or leave that to the sweep.
-- A @key that the method has seen before gives the earlier request's id, and so does a @coalesce name while the
-- caller's request of that name is pending. @is_new is then 0.
CREATE PROCEDURE jobguard.submit
    @method nvarchar(max),
    @parameters nvarchar(max) = N'{}',
    @key nvarchar(max) = NULL,
    @start_now bit = 0,
    @request_id bigint = NULL OUTPUT,
    @at_utc datetime2(3) = NULL,
    @delay_seconds int = NULL,
    @priority int = 0,
    @coalesce nvarchar(max) = NULL,
    @is_new bit = NULL OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    -- A table with a filtered index cannot be written under any other options, and these are the caller's until now.
    SET ANSI_WARNINGS ON;
    SET ANSI_PADDING ON;
    SET CONCAT_NULL_YIELDS_NULL ON;
    SET NUMERIC_ROUNDABORT OFF;
    -- Under a caller's SERIALIZABLE, the reads below would keep Agent's tables locked until its commit.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    -- With implicit transactions on, as most drivers have them, the commit is the caller's as well.
    DECLARE @alone bit = CASE WHEN @@TRANCOUNT = 0 AND @@OPTIONS & 2 = 0 THEN 1 ELSE 0 END,
        @job_id uniqueidentifier, @may_act bit, @key_hash varbinary(32), @coalesce_hash varbinary(32);
    SELECT @parameters = ISNULL(@parameters, N'{}'), @priority = ISNULL(@priority, 0), @request_id = NULL, @is_new = 0;
    IF LEN(@parameters) > 262144
        EXEC msdb.jobguard.refuse N'The parameters for ''{1}'' are longer than 262,144 characters.', @method;
    IF ISJSON(@parameters) = 0
        OR LEFT(LTRIM(REPLACE(REPLACE(REPLACE(@parameters, NCHAR(9), N''), NCHAR(10), N''), NCHAR(13), N'')), 1) <> N'{'
        EXEC msdb.jobguard.refuse N'The parameters for ''{1}'' are not a JSON object.', @method;
    IF LEN(@key + N'.') > 201
        EXEC msdb.jobguard.refuse N'The key for ''{1}'' is longer than 200 characters.', @method;
    IF LEN(@coalesce + N'.') > 201
        EXEC msdb.jobguard.refuse N'The coalesce name for ''{1}'' is longer than 200 characters.', @method;
    -- A blank comes from a missing value, and would make one request of all that have it.
    SELECT @key = NULLIF(@key, N''), @coalesce = NULLIF(@coalesce, N'');
    IF @key IS NOT NULL AND @coalesce IS NOT NULL
        EXEC msdb.jobguard.refuse N'A request has a key or a coalesce name, not both.';
    IF @delay_seconds IS NOT NULL EXEC msdb.jobguard.apply_delay @delay_seconds, @at_utc OUTPUT;
    EXEC msdb.jobguard.find_method @method OUTPUT, @job_id OUTPUT, @may_act OUTPUT;

    IF @key IS NOT NULL
    BEGIN
        SET @key_hash = HASHBYTES('SHA2_256', CONCAT(LOWER(@method), NCHAR(10), @key));
        SELECT @request_id = id FROM msdb.jobguard.requests WHERE key_hash = @key_hash AND key_hash IS NOT NULL;
    END;
    IF @alone = 1
    BEGIN
        SET XACT_ABORT ON;
        BEGIN TRANSACTION;
    END;
    IF @coalesce IS NOT NULL
    BEGIN
        SET @coalesce_hash = HASHBYTES('SHA2_256', CONCAT(LOWER(@method), NCHAR(10), SUSER_SNAME(), NCHAR(10), @coalesce));
        EXEC msdb.jobguard.join_pending @job_id, @coalesce_hash, @at_utc, @priority, @alone, @request_id OUTPUT;
    END;
    IF @alone = 1 EXEC msdb.jobguard.lock_job @job_id, 'queue', 'Shared';
    IF @request_id IS NULL
    BEGIN
        -- The unique index settles a race for a key, so no lock is held for one. The loser's transaction must live.
        SET XACT_ABORT OFF;
        BEGIN TRY
            INSERT msdb.jobguard.requests (job_id, method, parameters, request_key, key_hash, coalesce_name, coalesce_hash,
                priority, not_before, status, attempts, uncounted_attempts, submitted_by, submitted_at)
            SELECT @job_id, @method, @parameters, @key, @key_hash, @coalesce, @coalesce_hash,
                @priority, CASE WHEN @at_utc > utc THEN @at_utc END, 'pending', 0, 0, SUSER_SNAME(), utc
            FROM msdb.jobguard.clock;
            SELECT @request_id = SCOPE_IDENTITY(), @is_new = 1;
        END TRY
        BEGIN CATCH
            IF ERROR_NUMBER() IN (2601, 2627)
                SELECT @request_id = id FROM msdb.jobguard.requests WHERE key_hash = @key_hash AND key_hash IS NOT NULL;
            IF @request_id IS NULL AND @alone = 1 AND @@TRANCOUNT > 0 ROLLBACK;
            IF @request_id IS NULL THROW;
        END CATCH;
    END;
    IF @alone = 0 RETURN;

    SET XACT_ABORT ON;
    IF @at_utc IS NOT NULL
        IF @at_utc > (SELECT wake_for FROM msdb.jobguard.sweep_health) SET @may_act = 0;
    IF @may_act = 1 EXEC msdb.jobguard.switch_queue @job_id, 1;
    COMMIT;
    SET XACT_ABORT OFF;
    IF @start_now = 1 AND @may_act = 1 EXEC msdb.jobguard.start_job @job_id;
END;
