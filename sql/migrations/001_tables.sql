-- Attached jobs, and the settings that jobguard has changed on them.
CREATE TABLE jobguard.jobs (
    job_id uniqueidentifier NOT NULL CONSTRAINT pk_jobs PRIMARY KEY,
    version int NOT NULL,
    header bit NOT NULL,
    start_step int NOT NULL,           -- the job's own, numbered without jobguard's steps
    on_error varchar(4) NULL,          -- run or fail, if set by hand
    error_action int NULL,             -- the verdict step's failure action, as jobguard last set it
    schedule_id int NULL,              -- the on-demand schedule
    policy_path nvarchar(1000) NULL,
    policies nvarchar(max) NOT NULL,   -- JSON: the last good copy
    state nvarchar(max) NOT NULL,      -- JSON: the streak, and what policies remember
    history_seen int NOT NULL,
    notify nvarchar(128) NULL,
    paused_until datetime2(3) NULL,
    pause_reason nvarchar(1000) NULL,
    resumed_at datetime2(3) NULL,
    run_once bit NOT NULL,
    incident_since datetime2(3) NULL,
    effect_error nvarchar(2000) NULL,
    CONSTRAINT ck_jobs_json CHECK (ISJSON(policies) = 1 AND ISJSON(state) = 1)
);
-- A setting is a pair: level and operator id, date and time, or a flag and 0.
CREATE TABLE jobguard.overrides (
    job_id uniqueidentifier NOT NULL,
    setting varchar(20) NOT NULL,
    target int NOT NULL,               -- a schedule's id, or 0
    original_a int NOT NULL,
    original_b int NOT NULL,
    applied_a int NOT NULL,
    applied_b int NOT NULL,
    operator nvarchar(128) NULL,       -- the original operator's name, in case it is dropped and made again
    policy nvarchar(128) NULL,
    CONSTRAINT pk_overrides PRIMARY KEY (job_id, setting, target)
);

-- What happened: runs, people's actions, notices, and deleted jobs.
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

-- Policies kept in tables. A row replaces a file's policy of the same name.
CREATE TABLE jobguard.policies (
    name nvarchar(128) NOT NULL CONSTRAINT pk_policies PRIMARY KEY,
    kind nvarchar(128) NOT NULL,
    settings nvarchar(max) NOT NULL,   -- a JSON object with the keys of a policy file
    changed_by nvarchar(128) NULL,
    changed_at datetime2(3) NULL
);
-- Each row adds one allow or deny entry to the window policy that it names.
CREATE TABLE jobguard.windows (
    id int IDENTITY NOT NULL CONSTRAINT pk_windows PRIMARY KEY,
    policy nvarchar(128) NOT NULL,
    weekday nvarchar(100) NOT NULL,
    start_time nvarchar(30) NOT NULL,
    end_time nvarchar(30) NOT NULL,
    is_deny bit NOT NULL CONSTRAINT df_windows_is_deny DEFAULT 0,
    changed_by nvarchar(128) NULL,
    changed_at datetime2(3) NULL
);

-- The on-demand queue, which is also its history.
CREATE TABLE jobguard.methods (
    method nvarchar(128) NOT NULL CONSTRAINT pk_methods PRIMARY KEY,
    job_id uniqueidentifier NOT NULL
);
CREATE TABLE jobguard.submitters (
    method nvarchar(128) NOT NULL,
    login_name nvarchar(128) NOT NULL, -- a login or a Windows group
    CONSTRAINT pk_submitters PRIMARY KEY (method, login_name)
);
CREATE TABLE jobguard.requests (
    id bigint IDENTITY NOT NULL CONSTRAINT pk_requests PRIMARY KEY,
    job_id uniqueidentifier NOT NULL,
    method nvarchar(128) NOT NULL,
    parameters nvarchar(max) NOT NULL,
    request_key nvarchar(200) NULL,
    key_hash varbinary(32) NULL,       -- of method and key, so that keys compare exactly in any collation
    status varchar(7) NOT NULL,        -- pending, running, done or failed
    attempts int NOT NULL,             -- never reset, so it also tells one claim from the next
    forgiven int NOT NULL,             -- attempts used before the latest retry by hand
    retry_seconds int NULL,            -- set by a claim; NULL on the last attempt
    run_id bigint NULL,                -- the run that holds it, where the job's own steps do the work
    submitted_by nvarchar(128) NOT NULL,
    submitted_at datetime2(3) NOT NULL,
    not_before datetime2(3) NULL,
    started_at datetime2(3) NULL,
    lease_until datetime2(3) NULL,
    finished_at datetime2(3) NULL,     -- NULL while the request is open
    output nvarchar(4000) NULL
);
CREATE INDEX ix_requests_open ON jobguard.requests (job_id, status, method, submitted_at, id)
    INCLUDE (not_before, lease_until, run_id, retry_seconds, finished_at) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX ix_requests_key ON jobguard.requests (key_hash) WHERE key_hash IS NOT NULL;

-- One row. Every time in this schema is UTC.
CREATE TABLE jobguard.settings (
    id int NOT NULL CONSTRAINT pk_settings PRIMARY KEY CONSTRAINT ck_settings_one_row CHECK (id = 1),
    schema_version int NOT NULL,
    timezone nvarchar(128) NULL,
    operator nvarchar(128) NULL,
    mail_profile nvarchar(128) NULL,
    retention_days int NOT NULL CONSTRAINT ck_settings_retention CHECK (retention_days BETWEEN 1 AND 36600),
    swept_at datetime2(3) NULL
);
INSERT jobguard.settings (id, schema_version, retention_days) VALUES (1, 1, 90);
