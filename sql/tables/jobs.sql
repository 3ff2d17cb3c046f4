-- Attached jobs, and the settings that jobguard has changed on them.
IF OBJECT_ID(N'jobguard.jobs') IS NULL
BEGIN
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
END;
