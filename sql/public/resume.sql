-- Ends the pause or delay of the selected jobs, and puts a moved schedule back at once.
-- A pause that gave a job's own name is ended only by that name.
CREATE PROCEDURE jobguard.resume
    @job_name nvarchar(128) = NULL,
    @reason nvarchar(1000) = NULL,
    @category nvarchar(128) = NULL,
    @by_name bit = 1
AS
BEGIN
    EXEC jobguard.control 'resume', @job_name, @category, @reason, NULL, @by_name;
END;
