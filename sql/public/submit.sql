-- Records a request and wakes its job, in one transaction.
-- Inside a caller's transaction it only records: call jobguard.wake after the commit.
-- A @key that the method has seen before gives the earlier request's id and adds nothing.
CREATE PROCEDURE jobguard.submit
    @method nvarchar(max),
    @parameters nvarchar(max) = N'{}',
    @key nvarchar(max) = NULL,
    @start_now bit = 0,
    @request_id bigint = NULL OUTPUT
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
        @job_id uniqueidentifier, @may_act bit, @hash varbinary(32), @key_lock uniqueidentifier;
    SET @parameters = ISNULL(@parameters, N'{}');
    IF LEN(@parameters) > 262144
        EXEC msdb.jobguard.refuse N'The parameters for ''{1}'' are longer than 262,144 characters.', @method;
    IF ISJSON(@parameters) = 0
        OR LEFT(LTRIM(REPLACE(REPLACE(REPLACE(@parameters, NCHAR(9), N''), NCHAR(10), N''), NCHAR(13), N'')), 1) <> N'{'
        EXEC msdb.jobguard.refuse N'The parameters for ''{1}'' are not a JSON object.', @method;
    IF LEN(@key + N'.') > 201
        EXEC msdb.jobguard.refuse N'The key for ''{1}'' is longer than 200 characters.', @method;
    EXEC msdb.jobguard.find_method @method OUTPUT, @job_id OUTPUT, @may_act OUTPUT;

    IF @alone = 1
    BEGIN
        SET XACT_ABORT ON;
        BEGIN TRANSACTION;
    END;
    SET @request_id = NULL;
    IF @key IS NOT NULL
    BEGIN
        -- A lock on this key alone: a range lock would make neighbouring keys wait for the caller's commit.
        SET @hash = HASHBYTES('SHA2_256', CONCAT(LOWER(@method), NCHAR(10), @key));
        SET @key_lock = CAST(CAST(@hash AS binary(16)) AS uniqueidentifier);
        EXEC msdb.jobguard.lock_job @key_lock, 'key';
        SELECT @request_id = id FROM msdb.jobguard.requests
        WHERE key_hash = @hash AND key_hash IS NOT NULL;
    END;
    IF @alone = 1 EXEC msdb.jobguard.lock_job @job_id, 'queue', 'Shared';
    IF @request_id IS NULL
    BEGIN
        INSERT msdb.jobguard.requests
            (job_id, method, parameters, request_key, key_hash, status, attempts, uncounted_attempts, submitted_by, submitted_at)
        SELECT @job_id, @method, @parameters, @key, @hash, 'pending', 0, 0, SUSER_SNAME(), utc FROM msdb.jobguard.clock;
        SET @request_id = SCOPE_IDENTITY();
    END;
    IF @alone = 0 RETURN;

    IF @may_act = 1 EXEC msdb.jobguard.switch_queue @job_id, 1;
    COMMIT;
    SET XACT_ABORT OFF;
    IF @start_now = 1 AND @may_act = 1 EXEC msdb.jobguard.start_job @job_id;
END;
