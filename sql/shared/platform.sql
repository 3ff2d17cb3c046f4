-- What differs between servers. Agent on Linux has no CmdExec, and the login sa can be renamed.
CREATE VIEW jobguard.platform
AS
SELECT CASE WHEN @@VERSION LIKE N'% on Linux%' THEN 0 ELSE 1 END AS has_cmdexec, SUSER_SNAME(0x01) AS sa;
