-- For a submitter that gives a time on the server's clock.
CREATE PROCEDURE jobguard.read_clock
AS
BEGIN
    SET NOCOUNT ON;
    SELECT c.utc, c.offset_minutes, s.timezone FROM msdb.jobguard.clock AS c CROSS JOIN msdb.jobguard.settings AS s;
END;
