-- Turns a request's delay into its time.
CREATE PROCEDURE jobguard.apply_delay
    @delay_seconds int,
    @at_utc datetime2(3) OUTPUT
AS
BEGIN
    SET NOCOUNT ON;
    IF @at_utc IS NOT NULL EXEC msdb.jobguard.refuse N'A request has a time or a delay, not both.';
    IF @delay_seconds < 0 EXEC msdb.jobguard.refuse N'A request''s delay cannot be negative.';
    SELECT @at_utc = DATEADD(second, @delay_seconds, utc) FROM msdb.jobguard.clock;
END;
