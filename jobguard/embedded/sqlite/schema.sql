-- Agent's tables, with the columns that jobguard uses. A login's name stands in for its SID.
CREATE TABLE server (timezone TEXT NOT NULL, seconds_ahead REAL NOT NULL);
INSERT INTO server VALUES ('UTC', 0);
CREATE TABLE access (kind TEXT, holder TEXT COLLATE NOCASE, target TEXT COLLATE NOCASE, UNIQUE (kind, holder, target));
INSERT INTO access VALUES ('sysadmin', 'sa', 'sa');
CREATE TABLE databases (name TEXT COLLATE NOCASE PRIMARY KEY, is_primary INTEGER NOT NULL DEFAULT 1);
INSERT INTO databases (name) VALUES ('master'), ('msdb');
CREATE TABLE sent_mail (id INTEGER PRIMARY KEY, recipient TEXT, subject TEXT, body TEXT);
CREATE TABLE sysmail_profile (name TEXT);
INSERT INTO sysmail_profile VALUES ('default');
CREATE TABLE sysoperators (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT COLLATE NOCASE UNIQUE, enabled INTEGER DEFAULT 1, email_address TEXT
);
CREATE TABLE syscategories (category_id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, category_type INTEGER DEFAULT 1);
INSERT INTO syscategories (category_id, name) VALUES (0, '[Uncategorized (Local)]');
CREATE TABLE sysjobs (
    job_id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, enabled INTEGER DEFAULT 1, description TEXT,
    start_step_id INTEGER DEFAULT 1, category_id INTEGER DEFAULT 0, owner_sid TEXT NOT NULL,
    notify_level_eventlog INTEGER DEFAULT 2, notify_level_email INTEGER DEFAULT 0,
    notify_level_netsend INTEGER DEFAULT 0, notify_level_page INTEGER DEFAULT 0,
    notify_email_operator_id INTEGER DEFAULT 0, notify_netsend_operator_id INTEGER DEFAULT 0,
    notify_page_operator_id INTEGER DEFAULT 0, delete_level INTEGER DEFAULT 0,
    date_created TEXT, date_modified TEXT, version_number INTEGER DEFAULT 1
);
CREATE TABLE sysjobsteps (
    job_id TEXT NOT NULL, step_id INTEGER NOT NULL, step_name TEXT NOT NULL, subsystem TEXT DEFAULT 'TSQL', command TEXT,
    flags INTEGER DEFAULT 0, additional_parameters TEXT, cmdexec_success_code INTEGER DEFAULT 0,
    on_success_action INTEGER DEFAULT 1, on_success_step_id INTEGER DEFAULT 0,
    on_fail_action INTEGER DEFAULT 2, on_fail_step_id INTEGER DEFAULT 0,
    server TEXT, database_name TEXT, database_user_name TEXT, retry_attempts INTEGER DEFAULT 0,
    retry_interval INTEGER DEFAULT 0, os_run_priority INTEGER DEFAULT 0, output_file_name TEXT, proxy_name TEXT
);
CREATE INDEX ix_steps ON sysjobsteps (job_id, step_id);
CREATE TABLE sysschedules (
    schedule_id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, owner_sid TEXT NOT NULL, enabled INTEGER,
    freq_type INTEGER, freq_interval INTEGER, freq_subday_type INTEGER, freq_subday_interval INTEGER,
    freq_relative_interval INTEGER, freq_recurrence_factor INTEGER, active_start_date INTEGER, active_end_date INTEGER,
    active_start_time INTEGER, active_end_time INTEGER, version_number INTEGER DEFAULT 1
);
CREATE TABLE sysjobschedules (job_id TEXT, schedule_id INTEGER, PRIMARY KEY (job_id, schedule_id));
CREATE INDEX ix_schedule_jobs ON sysjobschedules (schedule_id);
CREATE TABLE sysjobservers (
    job_id TEXT PRIMARY KEY, server_id INTEGER DEFAULT 0, last_run_outcome INTEGER DEFAULT 5,
    last_run_date INTEGER DEFAULT 0, last_run_time INTEGER DEFAULT 0, last_run_duration INTEGER DEFAULT 0
);
CREATE TABLE syssessions (session_id INTEGER PRIMARY KEY);
INSERT INTO syssessions VALUES (1);
CREATE TABLE sysjobactivity (
    job_id TEXT PRIMARY KEY, session_id INTEGER, run_requested_date TEXT, start_execution_date TEXT, stop_execution_date TEXT
);
CREATE TABLE sysjobhistory (
    instance_id INTEGER PRIMARY KEY AUTOINCREMENT, job_id TEXT, step_id INTEGER, step_name TEXT,
    sql_message_id INTEGER, sql_severity INTEGER, message TEXT, run_status INTEGER, run_date INTEGER, run_time INTEGER,
    run_duration INTEGER, operator_id_emailed INTEGER, operator_id_netsent INTEGER, operator_id_paged INTEGER,
    retries_attempted INTEGER, server TEXT
);
CREATE INDEX ix_history ON sysjobhistory (job_id);
CREATE TABLE sysmaintplan_subplans (job_id TEXT PRIMARY KEY);
CREATE TABLE sysalerts (id INTEGER PRIMARY KEY, name TEXT UNIQUE, job_id TEXT);

-- jobguard's tables. sql/tables explains their columns.
CREATE TABLE jobguard_settings (
    schema_version INTEGER, timezone TEXT, operator TEXT, mail_profile TEXT, retention_days INTEGER, swept_at TEXT
);
INSERT INTO jobguard_settings (schema_version, retention_days) VALUES (1, 90);
CREATE TABLE jobguard_jobs (
    job_id TEXT PRIMARY KEY, version INTEGER DEFAULT 0, header INTEGER, start_step INTEGER, on_error TEXT,
    error_action INTEGER, schedule_id INTEGER, policy_path TEXT, policies TEXT, state TEXT DEFAULT '{}',
    history_seen INTEGER DEFAULT 0, notify TEXT, paused_until TEXT, pause_reason TEXT, resumed_at TEXT,
    run_once INTEGER DEFAULT 0, incident_since TEXT, effect_error TEXT
);
CREATE TABLE jobguard_overrides (
    job_id TEXT, setting TEXT, target INTEGER, original_a INTEGER, original_b INTEGER, applied_a INTEGER,
    applied_b INTEGER, operator TEXT, policy TEXT, PRIMARY KEY (job_id, setting, target)
);
CREATE TABLE jobguard_runs (
    id INTEGER PRIMARY KEY, job_id TEXT, started_at TEXT, run_date INTEGER, run_time INTEGER, verdict TEXT,
    worked INTEGER, policy TEXT, reason TEXT, skip_until TEXT, observed TEXT, result TEXT, ended_at TEXT, alerted INTEGER
);
CREATE INDEX ix_runs_job ON jobguard_runs (job_id, started_at);
CREATE INDEX ix_runs_open ON jobguard_runs (job_id) WHERE result IS NULL;
CREATE TABLE jobguard_actions (
    id INTEGER PRIMARY KEY, job_id TEXT, job_name TEXT, action TEXT, reason TEXT, paused_until TEXT, done_by TEXT, done_at TEXT
);
CREATE TABLE jobguard_notices (
    id INTEGER PRIMARY KEY, job_id TEXT, job_name TEXT, kind TEXT, body TEXT, recipient TEXT, notifier TEXT,
    written_at TEXT, delivered_at TEXT, last_error TEXT
);
CREATE INDEX ix_notices_waiting ON jobguard_notices (job_id) WHERE delivered_at IS NULL;
CREATE INDEX ix_notices_written ON jobguard_notices (written_at);
CREATE TABLE jobguard_archives (
    job_id TEXT PRIMARY KEY, job_name TEXT, archived_at TEXT, owner_sid TEXT, owner_was_sysadmin INTEGER,
    job TEXT, steps TEXT, schedules TEXT, alerts TEXT
);
CREATE TABLE jobguard_policies (name TEXT COLLATE NOCASE PRIMARY KEY, kind TEXT, settings TEXT, changed_by TEXT, changed_at TEXT);
CREATE TABLE jobguard_windows (
    id INTEGER PRIMARY KEY, policy TEXT, weekday TEXT, start_time TEXT, end_time TEXT, is_deny INTEGER DEFAULT 0
);
CREATE TABLE jobguard_methods (method TEXT COLLATE NOCASE PRIMARY KEY, job_id TEXT);
CREATE TABLE jobguard_requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT, job_id TEXT, method TEXT COLLATE NOCASE, parameters TEXT, request_key TEXT,
    status TEXT DEFAULT 'pending', attempts INTEGER DEFAULT 0, forgiven INTEGER DEFAULT 0, retry_seconds INTEGER,
    run_id INTEGER, submitted_by TEXT, submitted_at TEXT, not_before TEXT, started_at TEXT, lease_until TEXT,
    finished_at TEXT, output TEXT
);
CREATE INDEX ix_requests_open ON jobguard_requests (job_id, status, method, id) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX ix_requests_key ON jobguard_requests (method, request_key) WHERE request_key IS NOT NULL;

CREATE VIEW running_jobs AS
SELECT job_id, start_execution_date FROM sysjobactivity WHERE start_execution_date IS NOT NULL AND stop_execution_date IS NULL;
CREATE VIEW jobguard_open_requests AS SELECT * FROM jobguard_requests WHERE finished_at IS NULL;
CREATE VIEW jobguard_overridden AS
SELECT v.job_id, setting, target, original_a, original_b, applied_a, applied_b, policy, IFNULL(o.name, operator) AS operator
FROM jobguard_overrides AS v
LEFT JOIN sysoperators AS o ON o.id = v.original_b AND v.setting IN ('email', 'page');
CREATE VIEW jobguard_undelivered AS
SELECT n.id, job_id, job_name, kind, body, notifier, written_at, last_error, COALESCE(o.name, s.operator, n.recipient) AS recipient
FROM jobguard_notices AS n
CROSS JOIN jobguard_settings AS s
LEFT JOIN sysoperators AS o ON o.name = n.recipient AND o.enabled = 1 AND o.email_address IS NOT NULL
WHERE delivered_at IS NULL;
