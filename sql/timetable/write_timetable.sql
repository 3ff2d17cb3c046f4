-- Stores a timetable whole, unless it is there already. One is never changed: a job is pointed at another instead.
CREATE PROCEDURE jobguard.write_timetable
    @id bigint,
    @fingerprint varchar(32),
    @starts_at datetime2(3),
    @renews_at datetime2(3),
    @ends_at datetime2(3),
    @stretches nvarchar(max),
    @replicas nvarchar(max) = NULL,
    @watched nvarchar(max) = NULL,
    @places nvarchar(max) = NULL,
    @queue nvarchar(max) = NULL,
    @clocks_change_at datetime2(3) = NULL,
    @later_offset int = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @count int;
    EXEC jobguard.require_sysadmin N'Writing a timetable';
    IF EXISTS (SELECT 1 FROM jobguard.timetables WHERE id = @id) RETURN;
    BEGIN TRANSACTION;
    INSERT jobguard.stretches (timetable_id, starts_at, ends_at, shut_by, objections)
    SELECT @id, starts_at, ends_at, shut_by, objections
    FROM OPENJSON(@stretches)
        WITH (starts_at datetime2(3), ends_at datetime2(3), shut_by nvarchar(128), objections nvarchar(max) AS JSON);
    SET @count = @@ROWCOUNT;
    INSERT jobguard.timetables (id, fingerprint, starts_at, renews_at, ends_at, stretches, replicas, watched, places, queue,
        clocks_change_at, later_offset)
    VALUES (@id, @fingerprint, @starts_at, @renews_at, @ends_at, @count, @replicas, @watched, @places, @queue,
        @clocks_change_at, @later_offset);
    COMMIT;
END;
