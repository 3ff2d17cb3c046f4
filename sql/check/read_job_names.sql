-- The names of the jobs that are called @name, in any letter case.
CREATE PROCEDURE jobguard.read_job_names
    @name nvarchar(128)
AS
BEGIN
    SET NOCOUNT ON;
    SELECT name FROM dbo.sysjobs WHERE LOWER(name) = LOWER(@name);
END;
