-- The Database Mail profile for notices: the one named at install, else the public default, else the oldest.
CREATE VIEW jobguard.mail_profile
AS
SELECT TOP (1) p.name
FROM dbo.sysmail_profile AS p
CROSS JOIN jobguard.settings AS s
LEFT JOIN dbo.sysmail_principalprofile AS d ON d.profile_id = p.profile_id AND d.is_default = 1 AND d.principal_sid = 0x00
WHERE s.mail_profile IS NULL OR p.name = s.mail_profile
ORDER BY CASE WHEN d.profile_id IS NULL THEN 1 ELSE 0 END, p.profile_id;
