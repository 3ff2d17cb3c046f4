-- The first half of uninstalling: detaches every job and deletes the sweep job.
-- Without @discard it refuses while the schema holds something that exists nowhere else.
CREATE PROCEDURE jobguard.release
    @discard bit = 0
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @code int = 0, @held nvarchar(200) = STUFF(CONCAT(
        -- The table's lock waits for a request that is being submitted or claimed, which a row's would pass over.
        CASE WHEN EXISTS (SELECT 1 FROM jobguard.requests WITH (TABLOCK) WHERE finished_at IS NULL) THEN N', open requests' END,
        CASE WHEN EXISTS (SELECT 1 FROM jobguard.archives) THEN N', archives of deleted jobs' END,
        CASE WHEN EXISTS (SELECT 1 FROM jobguard.policies) THEN N', policy rows' END
    ), 1, 2, N'');
    EXEC jobguard.require_sysadmin N'Uninstalling jobguard';
    IF @discard = 0 AND LEN(@held) > 0
        EXEC jobguard.refuse N'Uninstalling would lose {1}. Save what you need, then add --discard-data.', @held;
    IF EXISTS (SELECT 1 FROM jobguard.jobs AS g JOIN dbo.sysjobs AS j ON j.job_id = g.job_id)
        EXEC jobguard.detach @job_name = N'*', @reason = N'uninstall';
    IF EXISTS (SELECT 1 FROM dbo.sysjobs WHERE name = N'jobguard sweep')
        EXEC @code = dbo.sp_delete_job @job_name = N'jobguard sweep';
    IF ISNULL(@code, 1) <> 0 EXEC jobguard.refuse N'Agent refused to delete the job ''jobguard sweep''.';
END;
