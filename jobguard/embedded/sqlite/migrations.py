"""Brings a saved Agent's tables up to date. `schema.sql` is version 1."""

from jobguard.embedded.sqlite.session import Session
from jobguard.model.errors import JobguardError
from jobguard.store.backend import SCHEMA_VERSION


def _columns(table: str, columns: str) -> list[str]:
    return [f"ALTER TABLE {table} ADD {each}" for each in columns.split(", ")]


_MIGRATIONS = {
    2: [
        "ALTER TABLE jobguard_notices ADD lasting INTEGER",
        "ALTER TABLE jobguard_runs ADD token INTEGER",
        "ALTER TABLE jobguard_requests ADD token INTEGER",
        "ALTER TABLE jobguard_requests RENAME COLUMN forgiven TO uncounted_attempts",
        "DROP INDEX ix_requests_open",
        *_columns(
            "jobguard_requests",
            "priority INTEGER DEFAULT 0, due_since TEXT, coalesce_name TEXT, cancel_asked INTEGER, "
            "failure_told INTEGER",
        ),
        "CREATE INDEX ix_requests_open ON jobguard_requests "
        "(job_id, status, method, not_before, priority DESC, submitted_at, id) WHERE finished_at IS NULL",
        "CREATE INDEX ix_requests_coalesce ON jobguard_requests (coalesce_name) "
        "WHERE coalesce_name IS NOT NULL AND finished_at IS NULL",
        "CREATE TABLE jobguard_reports (request_id INTEGER PRIMARY KEY, attempt INTEGER, progress TEXT, result TEXT)",
        "CREATE VIEW jobguard_platform AS SELECT 1 AS has_cmdexec, 'sa' AS sa",
        "CREATE VIEW jobguard_mail_profile AS SELECT name FROM sysmail_profile",
        *_columns("server", "agent_is_down INTEGER DEFAULT 0, name TEXT"),
        *_columns("syssessions", "agent_start_date TEXT"),
        *_columns(
            "jobguard_settings",
            "policy_path TEXT, launcher TEXT, auto_attach INTEGER, sweep_gap INTEGER, sweep_allowance INTEGER, "
            "swept_well_at TEXT, stale_told_at TEXT, failure_told_at TEXT",
        ),
        *_columns(
            "jobguard_jobs",
            "launcher TEXT, proxy TEXT, last_name TEXT, last_owner_sid TEXT, last_operator_id INTEGER, arrived TEXT, "
            "gone_since TEXT, gone_told INTEGER, paused_at TEXT, named_until TEXT, named_reason TEXT, "
            "newer_pause_until TEXT, run_once_until TEXT, pause_ended_at TEXT",
        ),
        *_columns("jobguard_overrides", "schedule_name TEXT"),
        "CREATE TABLE jobguard_unattached (job_id TEXT PRIMARY KEY, job_name TEXT, by_choice INTEGER, gone_since TEXT)",
        "CREATE VIEW jobguard_agent_service AS SELECT agent_is_down AS is_down FROM server",
        *_columns("jobguard_runs", "stop TEXT"),
        "CREATE TABLE stop_requests (job_id TEXT)",
        "CREATE TABLE jobguard_places (job_id TEXT, name TEXT, running_since TEXT, taken_at TEXT)",
        *_columns("jobguard_jobs", "sql_header INTEGER, timetable_id INTEGER"),
        *_columns("jobguard_runs", "objections TEXT, agent_status INTEGER, agent_duration INTEGER"),
        *_columns("jobguard_settings", "sending_at TEXT"),
        """CREATE TABLE jobguard_timetables (id INTEGER PRIMARY KEY, fingerprint TEXT, starts_at TEXT, renews_at TEXT,
            ends_at TEXT, stretches INTEGER, replicas TEXT, watched TEXT, places TEXT, queue TEXT,
            clocks_change_at TEXT, later_offset INTEGER, unused_since TEXT)""",
        """CREATE TABLE jobguard_stretches (timetable_id INTEGER, starts_at TEXT, ends_at TEXT, shut_by TEXT,
            objections TEXT, PRIMARY KEY (timetable_id, starts_at))""",
        "DROP VIEW running_jobs",
        """CREATE VIEW running_jobs AS SELECT job_id, start_execution_date FROM sysjobactivity
        WHERE start_execution_date IS NOT NULL AND stop_execution_date IS NULL
            AND session_id = (SELECT MAX(session_id) FROM syssessions)""",
        """CREATE VIEW jobguard_successors AS
        SELECT j.job_id, g.job_id AS old_id, j.owner_sid = g.last_owner_sid AS same_owner,
            MAX(IFNULL(g.gone_since, '9'))
        FROM jobguard_jobs AS g CROSS JOIN sysjobs AS j ON lower(j.name) = lower(g.last_name)
        WHERE g.job_id NOT IN (SELECT job_id FROM sysjobs) AND g.job_id NOT IN (SELECT job_id FROM jobguard_archives)
            AND j.job_id NOT IN (SELECT job_id FROM jobguard_jobs)
            AND j.job_id NOT IN (SELECT job_id FROM jobguard_unattached WHERE by_choice)
        GROUP BY j.job_id""",
        """UPDATE jobguard_settings SET policy_path = (
            SELECT policy_path FROM jobguard_jobs WHERE policy_path IS NOT NULL
            GROUP BY 1 ORDER BY COUNT(*) DESC, 1)""",
        """UPDATE jobguard_jobs
        SET last_name = name, last_owner_sid = owner_sid, last_operator_id = notify_email_operator_id,
            run_once_until = CASE WHEN run_once THEN strftime('%Y-%m-%dT%H:%M:%f', 'now', '1 day',
                (SELECT seconds_ahead || ' seconds' FROM server)) END,
            proxy = (SELECT proxy_name FROM sysjobsteps WHERE job_id = j.job_id AND step_name = 'jobguard check')
        FROM sysjobs AS j WHERE j.job_id = jobguard_jobs.job_id""",
        "UPDATE jobguard_overrides SET schedule_name = (SELECT name FROM sysschedules WHERE schedule_id = target)",
        """REPLACE INTO jobguard_unattached (job_id, job_name, by_choice)
        SELECT job_id, job_name, 1 FROM jobguard_actions
        WHERE action IN ('detach', 'undelete') AND job_id NOT IN (SELECT job_id FROM jobguard_jobs) ORDER BY id""",
    ],
}


def migrate(db: Session) -> None:
    if _version(db) == SCHEMA_VERSION:
        return
    with db.transaction():
        version = _version(db)
        if version > SCHEMA_VERSION:
            raise JobguardError("A newer jobguard saved this Agent. Upgrade this copy of jobguard.")
        for number in range(version + 1, SCHEMA_VERSION + 1):
            for statement in _MIGRATIONS.get(number, ()):
                db.change(statement)
        db.change(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _version(db: Session) -> int:
    """A file's own number, which SQLite starts at 0. The one in `jobguard_settings` is `install`'s."""
    return int(db.value("PRAGMA user_version")) or 1
