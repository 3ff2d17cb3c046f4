-- The on-demand queue, which is also its history.
IF OBJECT_ID(N'jobguard.requests') IS NULL
BEGIN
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
END;
