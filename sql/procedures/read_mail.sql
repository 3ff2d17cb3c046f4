-- What notices depend on: operators, a mail profile, and those that have not gone out.
CREATE PROCEDURE jobguard.read_mail
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.require_sysadmin N'Checking mail';
    SELECT name, CASE WHEN enabled = 1 AND email_address IS NOT NULL THEN 1 ELSE 0 END AS reachable FROM dbo.sysoperators;

    SELECT COUNT(*) AS profiles FROM jobguard.mail_profile;

    SELECT recipient, notifier, COUNT(*) AS notices, MAX(last_error) AS last_error
    FROM jobguard.undelivered
    GROUP BY recipient, notifier;
END;
