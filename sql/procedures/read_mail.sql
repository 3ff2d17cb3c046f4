-- What notices depend on: operators, a mail profile, and those that have not gone out.
CREATE PROCEDURE jobguard.read_mail
AS
BEGIN
    SET NOCOUNT ON;
    EXEC jobguard.require_sysadmin N'Checking mail';
    SELECT name, CASE WHEN enabled = 1 AND email_address IS NOT NULL THEN 1 ELSE 0 END AS reachable FROM dbo.sysoperators;

    SELECT s.mail_profile, (
        SELECT COUNT(*)
        FROM dbo.sysmail_profile AS p
        LEFT JOIN dbo.sysmail_principalprofile AS d ON d.profile_id = p.profile_id AND d.is_default = 1
        WHERE p.name = s.mail_profile OR (s.mail_profile IS NULL AND d.profile_id IS NOT NULL)
    ) AS profiles
    FROM jobguard.settings AS s;

    SELECT recipient, notifier, COUNT(*) AS notices, MAX(last_error) AS last_error
    FROM jobguard.undelivered
    GROUP BY recipient, notifier;
END;
