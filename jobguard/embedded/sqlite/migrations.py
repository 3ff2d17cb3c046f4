"""Brings a saved Agent's tables up to date. `schema.sql` is version 1."""

from jobguard.embedded.sqlite.session import Session
from jobguard.model.errors import JobguardError
from jobguard.store.backend import SCHEMA_VERSION

_MIGRATIONS = {
    2: [
        "ALTER TABLE jobguard_notices ADD lasting INTEGER",
        "ALTER TABLE jobguard_runs ADD token INTEGER",
        "ALTER TABLE jobguard_requests ADD token INTEGER",
        "ALTER TABLE jobguard_requests RENAME COLUMN forgiven TO uncounted_attempts",
        "DROP INDEX ix_requests_open",
        "CREATE INDEX ix_requests_open ON jobguard_requests (job_id, status, method, submitted_at, id) "
        "WHERE finished_at IS NULL",
        "CREATE VIEW jobguard_platform AS SELECT 1 AS has_cmdexec, 'sa' AS sa",
        "CREATE VIEW jobguard_mail_profile AS SELECT name FROM sysmail_profile",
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
