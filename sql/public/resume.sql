-- Ends the pause or delay of the selected jobs, and puts a moved schedule back at once.
CREATE PROCEDURE jobguard.resume
    @job_name nvarchar(128) = NULL,
    @reason nvarchar(1000) = NULL,
    @category nvarchar(128) = NULL
AS
BEGIN
    EXEC jobguard.control 'resume', @job_name, @category, @reason;
END;
