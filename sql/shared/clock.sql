-- The one place where the time is read.
CREATE VIEW jobguard.clock
AS
SELECT CAST(SYSUTCDATETIME() AS datetime2(3)) AS utc, DATEPART(TZOFFSET, SYSDATETIMEOFFSET()) AS offset_minutes;
