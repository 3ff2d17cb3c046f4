-- For a T-SQL check that finds the sweep stale. Only a sweep would end a mute or put a moved schedule back, so both
-- are done now. Outcomes are copied to the ledger, before Agent's history loses them.
-- Nothing that fails here changes the start's verdict.
CREATE PROCEDURE jobguard.manage_without_sweep
    @job_id uniqueidentifier
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    DECLARE @errors nvarchar(4000);
    EXEC jobguard.try_to_restore @job_id, 'schedule_start', @errors OUTPUT;
    EXEC jobguard.try_to_restore @job_id, 'email', @errors OUTPUT;
    EXEC jobguard.try_to_restore @job_id, 'page', @errors OUTPUT;
    BEGIN TRY
        UPDATE r
        SET agent_status = h.run_status, agent_duration = h.run_duration
        FROM jobguard.runs AS r
        JOIN dbo.sysjobhistory AS h ON h.job_id = r.job_id AND h.run_date = r.run_date AND ABS(h.run_time - r.run_time) <= 2
        WHERE r.id IN (SELECT TOP (100) id FROM jobguard.runs WHERE job_id = @job_id AND result IS NULL ORDER BY id DESC)
            AND r.job_id = @job_id AND r.agent_status IS NULL AND r.worked = 1 AND h.step_id = 0 AND h.run_status IN (0, 1, 3);
        EXEC jobguard.tell_of_stale_sweep @job_id;
        EXEC jobguard.deliver @job_id;
    END TRY
    BEGIN CATCH
        SET @errors = CONCAT(@errors, N' ', ERROR_MESSAGE());
        IF @@TRANCOUNT > 0 ROLLBACK;
    END CATCH;
    IF @errors IS NOT NULL PRINT @errors;
END;
