-- Takes jobguard out of the selected jobs: its steps go, and each setting that it changed comes back.
CREATE PROCEDURE jobguard.detach
    @job_name nvarchar(128) = NULL,
    @reason nvarchar(1000) = NULL,
    @category nvarchar(128) = NULL
AS
BEGIN
    EXEC jobguard.control 'detach', @job_name, @category, @reason;
END;
