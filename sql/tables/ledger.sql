-- What happened: runs, people's actions, notices, and deleted jobs.
IF OBJECT_ID(N'jobguard.runs') IS NULL
BEGIN
    CREATE TABLE jobguard.runs (
        id bigint IDENTITY NOT NULL CONSTRAINT pk_runs PRIMARY KEY,
        job_id uniqueidentifier NOT NULL,
        started_at datetime2(3) NOT NULL,
        run_date int NULL,                 -- the STRTDT and STRTTM tokens
        run_time int NULL,
        verdict varchar(5) NULL,           -- run, skip or error; NULL for a run that had no check
        worked bit NULL,                   -- NULL until the verdict step consumes a skip
        policy nvarchar(128) NULL,
        reason nvarchar(2000) NULL,
        skip_until datetime2(3) NULL,
        observed nvarchar(2000) NULL,
        token bigint NULL,                 -- lets a commit that lost its connection be repeated
        result varchar(12) NULL,           -- NULL until the outcome is read
        ended_at datetime2(3) NULL,
        alerted bit NULL
    );
    CREATE INDEX ix_runs_job ON jobguard.runs (job_id, started_at);
    CREATE INDEX ix_runs_open ON jobguard.runs (job_id) INCLUDE (result) WHERE result IS NULL;

    CREATE TABLE jobguard.actions (
        id bigint IDENTITY NOT NULL CONSTRAINT pk_actions PRIMARY KEY,
        job_id uniqueidentifier NOT NULL,
        job_name nvarchar(128) NOT NULL,
        action varchar(12) NOT NULL,
        reason nvarchar(1000) NULL,
        paused_until datetime2(3) NULL,
        done_by nvarchar(128) NOT NULL,
        done_at datetime2(3) NOT NULL
    );
    CREATE INDEX ix_actions_job ON jobguard.actions (job_id, done_at);

    CREATE TABLE jobguard.notices (
        id bigint IDENTITY NOT NULL CONSTRAINT pk_notices PRIMARY KEY,
        job_id uniqueidentifier NOT NULL,
        job_name nvarchar(128) NOT NULL,
        kind nvarchar(40) NOT NULL,
        body nvarchar(4000) NOT NULL,
        recipient nvarchar(128) NULL,      -- NULL means the operator named at install
        notifier nvarchar(128) NULL,       -- NULL means Database Mail
        written_at datetime2(3) NOT NULL,
        delivered_at datetime2(3) NULL,
        last_error nvarchar(2000) NULL
    );
    CREATE INDEX ix_notices_waiting ON jobguard.notices (job_id) INCLUDE (delivered_at) WHERE delivered_at IS NULL;
    CREATE INDEX ix_notices_written ON jobguard.notices (written_at);

    -- Each JSON column is an array of rows under Agent's own column names.
    CREATE TABLE jobguard.archives (
        job_id uniqueidentifier NOT NULL CONSTRAINT pk_archives PRIMARY KEY,
        job_name nvarchar(128) NOT NULL,
        archived_at datetime2(3) NOT NULL,
        owner_sid varbinary(85) NOT NULL,
        owner_was_sysadmin bit NOT NULL,
        job nvarchar(max) NOT NULL,
        steps nvarchar(max) NULL,
        schedules nvarchar(max) NULL,
        alerts nvarchar(max) NULL
    );
END;
