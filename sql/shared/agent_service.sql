-- Whether Agent is known to be down. A crash leaves its jobs "running" until it starts again.
-- It keeps a session open while it is up, which only a sysadmin is sure to see.
CREATE VIEW jobguard.agent_service
AS
SELECT CASE
    WHEN IS_SRVROLEMEMBER(N'sysadmin') = 1
        AND NOT EXISTS (SELECT 1 FROM sys.dm_exec_sessions WHERE program_name LIKE N'SQLAgent%')
    THEN 1
    ELSE 0
END AS is_down;
