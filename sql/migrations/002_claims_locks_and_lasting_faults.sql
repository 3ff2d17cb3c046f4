-- A run in progress would lose sight of its requests.
DECLARE @running nvarchar(2000) = (
    SELECT TOP (1) CONCAT(N'The on-demand job ''', REPLACE(j.name, N'%', N'%%'),
        N''' is running. Pause it or wait until it ends, and install again.')
    FROM jobguard.jobs AS g
    JOIN dbo.sysjobs AS j ON j.job_id = g.job_id
    JOIN dbo.sysjobactivity AS a ON a.job_id = g.job_id AND a.session_id = (SELECT MAX(session_id) FROM dbo.syssessions)
    WHERE g.schedule_id IS NOT NULL AND a.start_execution_date IS NOT NULL AND a.stop_execution_date IS NULL
);
IF @running IS NOT NULL THROW 50000, @running, 1;

ALTER TABLE jobguard.settings ADD lock_secret uniqueidentifier NULL;  -- ends the name of every lock
ALTER TABLE jobguard.jobs ADD start_asked_at datetime2(3) NULL;       -- by start_now, until the job's check comes
ALTER TABLE jobguard.runs ADD running_since datetime NULL;            -- sysjobactivity's, for a run that claims requests
ALTER TABLE jobguard.requests ADD token bigint NULL;                  -- of the call that last claimed or finished it
ALTER TABLE jobguard.notices ADD lasting bit NULL;                    -- 1 while no job has seen its fault end
EXEC sp_rename N'jobguard.requests.forgiven', N'uncounted_attempts', N'COLUMN';
DROP PROCEDURE IF EXISTS jobguard.attach;
DROP PROCEDURE IF EXISTS jobguard.configure;
DROP PROCEDURE IF EXISTS jobguard.finish_sweep;
DROP PROCEDURE IF EXISTS jobguard.put_policy;
DROP PROCEDURE IF EXISTS jobguard.read_ahead;
DROP PROCEDURE IF EXISTS jobguard.read_mail;
DROP PROCEDURE IF EXISTS jobguard.release;
DROP PROCEDURE IF EXISTS jobguard.relay_request;
GO
UPDATE jobguard.settings SET lock_secret = NEWID();
CREATE INDEX ix_notices_lasting ON jobguard.notices (written_at) INCLUDE (lasting) WHERE lasting = 1;
-- Version 1 could not tell the rights of an owner with no login of its own, and let its archives be restored.
UPDATE jobguard.archives SET owner_was_sysadmin = 1
WHERE SUSER_SNAME(owner_sid) IS NOT NULL AND IS_SRVROLEMEMBER(N'sysadmin', SUSER_SNAME(owner_sid)) IS NULL;
