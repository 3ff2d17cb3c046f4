-- Gives a job exactly the places in @places, a JSON array of name and most, or changes nothing if other jobs
-- hold the most that one of them allows. The caller holds the job's state lock.
CREATE PROCEDURE jobguard.take_places
    @job_id uniqueidentifier,
    @places nvarchar(max),
    @taken bit OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.lock_job '00000000-0000-0000-0000-000000000000', 'place';
    SET @taken = CASE WHEN EXISTS (
        SELECT 1 FROM OPENJSON(@places) WITH (name nvarchar(200), most int) AS wanted
        WHERE wanted.most <= (SELECT COUNT(*) FROM jobguard.held_places AS h WHERE h.name = wanted.name AND h.job_id <> @job_id)
    ) THEN 0 ELSE 1 END;
    IF @taken = 0 RETURN;
    DELETE jobguard.places WHERE job_id = @job_id;
    INSERT jobguard.places (job_id, name, running_since, taken_at)
    SELECT @job_id, wanted.name, (SELECT MAX(start_execution_date) FROM jobguard.running_jobs WHERE job_id = @job_id), c.utc
    FROM (SELECT DISTINCT name FROM OPENJSON(@places) WITH (name nvarchar(200))) AS wanted
    CROSS JOIN jobguard.clock AS c;
END;
