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
ALTER TABLE jobguard.settings ADD policy_path nvarchar(1000) NULL;      -- for every job whose own is NULL
ALTER TABLE jobguard.settings ADD launcher nvarchar(2000) NULL;         -- JSON: how steps start jobguard
ALTER TABLE jobguard.settings ADD auto_attach bit NULL;
ALTER TABLE jobguard.settings ADD sweep_gap int NULL;                   -- seconds between the last two sweeps
ALTER TABLE jobguard.settings ADD sweep_allowance int NULL;             -- seconds after swept_at from which the sweep is overdue
ALTER TABLE jobguard.settings ADD swept_well_at datetime2(3) NULL;      -- the last sweep that left no fault untold
ALTER TABLE jobguard.settings ADD stale_told_at datetime2(3) NULL;
ALTER TABLE jobguard.settings ADD failure_told_at datetime2(3) NULL;
ALTER TABLE jobguard.jobs ADD launcher nvarchar(2000) NULL;
ALTER TABLE jobguard.jobs ADD proxy nvarchar(128) NULL;
ALTER TABLE jobguard.jobs ADD last_name nvarchar(128) NULL;             -- these three outlast the job
ALTER TABLE jobguard.jobs ADD last_owner_sid varbinary(85) NULL;
ALTER TABLE jobguard.jobs ADD last_operator_id int NULL;
ALTER TABLE jobguard.jobs ADD arrived varchar(9) NULL;                  -- recreated, new owner or copy, until the sweep has been over it
ALTER TABLE jobguard.jobs ADD gone_since datetime2(3) NULL;
ALTER TABLE jobguard.jobs ADD gone_told bit NULL;
ALTER TABLE jobguard.jobs ADD paused_at datetime2(3) NULL;              -- paused_until is the end of all its pauses together
ALTER TABLE jobguard.jobs ADD named_until datetime2(3) NULL;            -- of those that gave the job's own name
ALTER TABLE jobguard.jobs ADD named_reason nvarchar(1000) NULL;
ALTER TABLE jobguard.jobs ADD newer_pause_until datetime2(3) NULL;      -- of those made since the last run-once
ALTER TABLE jobguard.jobs ADD pause_ended_at datetime2(3) NULL;         -- by a resume
ALTER TABLE jobguard.jobs ADD run_once_until datetime2(3) NULL;
ALTER TABLE jobguard.overrides ADD schedule_name nvarchar(128) NULL;  -- a recreated job's schedule has a new id
-- Jobs with no guard that the sweep has nothing more to say about.
CREATE TABLE jobguard.unattached (
    job_id uniqueidentifier NOT NULL CONSTRAINT pk_unattached PRIMARY KEY,
    job_name nvarchar(128) NOT NULL,
    by_choice bit NOT NULL,                -- 1 if a person detached or undeleted it, 0 if it has been announced
    gone_since datetime2(3) NULL
);
ALTER TABLE jobguard.runs ADD stop varchar(7) NULL;                     -- failure or neutral, once the sweep stops it
-- The places that jobs have taken under policies that limit how many work at once. held_places has those that count.
CREATE TABLE jobguard.places (
    job_id uniqueidentifier NOT NULL,
    name nvarchar(200) NOT NULL,
    running_since datetime NULL,           -- sysjobactivity's; NULL for a run that has yet to show there
    taken_at datetime2(3) NOT NULL,
    CONSTRAINT pk_places PRIMARY KEY (job_id, name)
);
-- For headers in T-SQL. A timetable is never changed, and any number of jobs can have the same one.
ALTER TABLE jobguard.jobs ADD sql_header bit NULL;
ALTER TABLE jobguard.jobs ADD timetable_id bigint NULL;
ALTER TABLE jobguard.runs ADD objections nvarchar(max) NULL;            -- JSON: those that held, until the sweep has read them
ALTER TABLE jobguard.runs ADD agent_status int NULL;                    -- these two are copied from history while no sweep reads it
ALTER TABLE jobguard.runs ADD agent_duration int NULL;
ALTER TABLE jobguard.settings ADD sending_at datetime2(3) NULL;         -- while a sweep is calling notifiers
CREATE TABLE jobguard.timetables (
    id bigint NOT NULL CONSTRAINT pk_timetables PRIMARY KEY,
    fingerprint varchar(32) NOT NULL,      -- of what it was worked out from
    starts_at datetime2(3) NOT NULL,
    renews_at datetime2(3) NOT NULL,
    ends_at datetime2(3) NOT NULL,
    stretches int NOT NULL,
    replicas nvarchar(max) NULL,           -- these four are JSON: what to test at each start
    watched nvarchar(max) NULL,
    places nvarchar(max) NULL,
    queue nvarchar(max) NULL,
    clocks_change_at datetime2(3) NULL,    -- these two are only for showing when a pause ends
    later_offset int NULL,
    unused_since datetime2(3) NULL
);
-- A timetable's stretches leave no gap.
CREATE TABLE jobguard.stretches (
    timetable_id bigint NOT NULL,
    starts_at datetime2(3) NOT NULL,
    ends_at datetime2(3) NOT NULL,
    shut_by nvarchar(128) NULL,            -- a policy; NULL while the job may run
    objections nvarchar(max) NOT NULL,     -- JSON: what each policy has against a start
    CONSTRAINT pk_stretches PRIMARY KEY (timetable_id, starts_at)
);
-- Requests for later, by priority, coalesced and cancelled.
DROP INDEX ix_requests_open ON jobguard.requests;
ALTER TABLE jobguard.requests ALTER COLUMN status varchar(9);
ALTER TABLE jobguard.requests ADD CONSTRAINT ck_requests_status CHECK (status IS NOT NULL);
ALTER TABLE jobguard.requests ADD priority int NOT NULL CONSTRAINT df_requests_priority DEFAULT 0;
ALTER TABLE jobguard.requests ADD due_since datetime2(3) NULL;          -- not_before, once a claim has seen it pass
ALTER TABLE jobguard.requests ADD coalesce_name nvarchar(200) NULL;
ALTER TABLE jobguard.requests ADD coalesce_hash varbinary(32) NULL;     -- of method, submitter and name
ALTER TABLE jobguard.requests ADD cancel_asked bit NULL;
ALTER TABLE jobguard.requests ADD failure_told bit NULL;                -- by jobguard.report
-- Apart from the request, so that work which reports inside its own transaction holds up no lease.
CREATE TABLE jobguard.reports (
    request_id bigint NOT NULL CONSTRAINT pk_reports PRIMARY KEY,
    attempt int NOT NULL,
    progress nvarchar(400) NULL,
    result nvarchar(max) NULL              -- JSON, as an array of one
);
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
CREATE INDEX ix_requests_open ON jobguard.requests (job_id, status, method, not_before, priority DESC, submitted_at, id)
    INCLUDE (attempts, due_since, lease_until, run_id, retry_seconds, token, finished_at) WHERE finished_at IS NULL;
CREATE INDEX ix_requests_coalesce ON jobguard.requests (coalesce_hash) INCLUDE (status, finished_at)
    WHERE coalesce_hash IS NOT NULL AND finished_at IS NULL;
CREATE INDEX ix_notices_lasting ON jobguard.notices (written_at) INCLUDE (lasting) WHERE lasting = 1;
-- Version 1 could not tell the rights of an owner with no login of its own, and let its archives be restored.
UPDATE jobguard.archives SET owner_was_sysadmin = 1
WHERE SUSER_SNAME(owner_sid) IS NOT NULL AND IS_SRVROLEMEMBER(N'sysadmin', SUSER_SNAME(owner_sid)) IS NULL;
UPDATE jobguard.settings SET policy_path = (
    SELECT TOP (1) policy_path FROM jobguard.jobs WHERE policy_path IS NOT NULL
    GROUP BY policy_path
    ORDER BY COUNT(*) DESC, policy_path
);
UPDATE jobguard.jobs
SET last_name = j.name, last_owner_sid = j.owner_sid, last_operator_id = j.notify_email_operator_id,
    run_once_until = CASE WHEN run_once = 1 THEN DATEADD(day, 1, SYSUTCDATETIME()) END,
    proxy = (
        SELECT x.name FROM dbo.sysjobsteps AS s JOIN dbo.sysproxies AS x ON x.proxy_id = s.proxy_id
        WHERE s.job_id = j.job_id AND s.step_name = N'jobguard check'
    )
FROM dbo.sysjobs AS j
WHERE j.job_id = jobguard.jobs.job_id;
UPDATE jobguard.overrides SET schedule_name = (SELECT name FROM dbo.sysschedules WHERE schedule_id = target);
INSERT jobguard.unattached (job_id, job_name, by_choice)
SELECT a.job_id, a.job_name, 1
FROM jobguard.actions AS a
WHERE a.id IN (SELECT MAX(id) FROM jobguard.actions WHERE action IN ('detach', 'undelete') GROUP BY job_id)
    AND a.job_id NOT IN (SELECT job_id FROM jobguard.jobs);
