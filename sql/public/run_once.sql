-- Starts nothing, but lets the next start of each selected job past every skip except auto_delete.
CREATE PROCEDURE jobguard.run_once
    @job_name nvarchar(128) = NULL,
    @reason nvarchar(1000) = NULL,
    @category nvarchar(128) = NULL
AS
BEGIN
    EXEC jobguard.control 'run_once', @job_name, @category, @reason;
END;
