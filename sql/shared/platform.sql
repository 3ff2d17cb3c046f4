-- What differs between servers. Agent has no CmdExec on Linux or Managed Instance, and the login sa can be renamed.
CREATE VIEW jobguard.platform
AS
SELECT CASE WHEN @@VERSION LIKE N'% on Linux%' OR CAST(SERVERPROPERTY('EngineEdition') AS int) = 8 THEN 0 ELSE 1 END AS has_cmdexec,
    SUSER_SNAME(0x01) AS sa;
