-- Skips the starts of the selected jobs for @minutes, or until @until_utc. No Enabled flag changes, and no
-- pause in force gets shorter. It holds every job that it can, and then raises an error that names the rest.
CREATE PROCEDURE jobguard.pause
    @job_name nvarchar(128) = NULL,
    @reason nvarchar(1000) = NULL,
    @minutes int = NULL,
    @until_utc datetime2(3) = NULL,
    @category nvarchar(128) = NULL,
    @by_name bit = 1
AS
BEGIN
    SET NOCOUNT ON;
    DECLARE @now datetime2(3) = (SELECT utc FROM jobguard.clock);
    IF LEN(ISNULL(@reason, N'')) = 0
        EXEC jobguard.refuse N'A pause needs a @reason.';
    IF (@minutes IS NULL AND @until_utc IS NULL) OR (@minutes IS NOT NULL AND @until_utc IS NOT NULL)
        EXEC jobguard.refuse N'A pause needs an end: give either @minutes or @until_utc.';
    SET @until_utc = ISNULL(@until_utc, DATEADD(minute, @minutes, @now));
    IF @until_utc <= @now
        EXEC jobguard.refuse N'The end of the pause has passed already.';
    EXEC jobguard.control 'pause', @job_name, @category, @reason, @until_utc, @by_name;
END;
