-- The newest requests that the caller may see.
CREATE PROCEDURE jobguard.read_requests
    @most int,
    @request_id bigint = NULL,
    @job_id uniqueidentifier = NULL,
    @method nvarchar(128) = NULL,
    @status varchar(9) = NULL,
    @least_id bigint = 0
AS
BEGIN
    SET NOCOUNT ON;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    DECLARE @low bigint = ISNULL(@request_id, @least_id), @high bigint = ISNULL(@request_id, 9223372036854775807);
    SELECT TOP (@most) id, job, method, status, attempts, parameters, request_key, submitted_by, submitted_at,
        started_at, finished_at, output, priority, not_before, coalesce_name, progress, result
    FROM msdb.jobguard.request_log
    WHERE id BETWEEN @low AND @high AND (@job_id IS NULL OR job_id = @job_id)
        AND (@method IS NULL OR LOWER(method) = LOWER(@method)) AND (@status IS NULL OR status = @status)
    ORDER BY id DESC;
END;
