-- Starts nothing, but lets the next start of each selected job within 24 hours past every skip except
-- auto_delete, primary_replica and a pause that is made later.
CREATE PROCEDURE jobguard.run_once
    @job_name nvarchar(128) = NULL,
    @reason nvarchar(1000) = NULL,
    @category nvarchar(128) = NULL
AS
BEGIN
    EXEC jobguard.control 'run_once', @job_name, @category, @reason;
END;
