-- Records how a notifier's attempt at some notices went. @ids is a JSON array.
CREATE PROCEDURE jobguard.mark_delivery
    @ids nvarchar(max),
    @error nvarchar(2000) = NULL
AS
BEGIN
    SET NOCOUNT ON;
    UPDATE jobguard.notices
    SET delivered_at = (SELECT utc FROM jobguard.clock WHERE @error IS NULL), last_error = @error
    WHERE id IN (SELECT CAST(value AS bigint) FROM OPENJSON(@ids))
        AND notifier IS NOT NULL AND delivered_at IS NULL
        AND (IS_SRVROLEMEMBER(N'sysadmin') = 1 OR job_id IN (SELECT job_id FROM jobguard.my_jobs));
END;
