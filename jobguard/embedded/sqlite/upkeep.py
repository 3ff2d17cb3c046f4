"""The procedures that look after the schema as a whole."""

from jobguard.embedded.sqlite.controls import detach
from jobguard.embedded.sqlite.notices import deliver
from jobguard.embedded.sqlite.session import Session
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, DRAIN
from jobguard.store.backend import Results

_ONLY_HERE = {
    "open requests": "jobguard_requests WHERE finished_at IS NULL",
    "archives of deleted jobs": "jobguard_archives",
    "policy rows": "jobguard_policies",
}


def configure(db: Session, sweep_command: str | None = None, python: str | None = None, **settings: object) -> None:
    """The embedded Agent sweeps when it is told to, so it has no sweep job."""
    db.require_sysadmin("Configuring jobguard")
    if "operator" in settings and not db.rows("SELECT 1 FROM sysoperators WHERE name = ?", settings["operator"]):
        raise JobguardError(f"There is no operator '{settings['operator']}'. Create it in SQL Server Agent first.")
    if settings:
        db.update("jobguard_settings", settings, rowid=1)
    if python:
        db.change(
            "UPDATE sysjobsteps SET command = ?1 || substr(command, instr(command, ?2)) WHERE instr(command, ?2) "
            "AND step_name IN (?3, ?4) AND job_id IN (SELECT job_id FROM jobguard_jobs WHERE header)",
            *(python, " -I -X utf8 -m jobguard ", CHECK, DRAIN),
        )


def release(db: Session, discard: bool = False) -> None:
    db.require_sysadmin("Uninstalling jobguard")
    held = [what for what, source in _ONLY_HERE.items() if db.rows(f"SELECT 1 FROM {source} LIMIT 1")]
    if held and not discard:
        raise JobguardError(f"Uninstalling would lose {', '.join(held)}. Save what you need, then add --discard-data.")
    if db.rows("SELECT 1 FROM jobguard_jobs JOIN sysjobs USING (job_id) LIMIT 1"):
        detach(db, "*", "uninstall")


def put_policy(db: Session, name: str, kind: str | None = None, settings: str | None = None) -> None:
    db.require_sysadmin("Changing policies")
    db.change("DELETE FROM jobguard_policies WHERE name = ?", name)
    if kind:
        db.change("INSERT INTO jobguard_policies VALUES (?, ?, ?, ?, ?)", name, kind, settings, db.login, db.now())


def finish_sweep(db: Session) -> Results:
    db.require_sysadmin("A sweep")
    waiting = deliver(db)
    before = db.now(-86400 * db.value("SELECT retention_days FROM jobguard_settings"))
    for table, column in (("jobguard_runs", "ended_at"), ("jobguard_requests", "finished_at")):
        oldest = f"SELECT id FROM {table} WHERE {column} IS NOT NULL ORDER BY id LIMIT 2000"
        while db.change(f"DELETE FROM {table} WHERE id IN ({oldest}) AND {column} < ?", before):
            pass
    db.change("DELETE FROM jobguard_notices WHERE written_at < ?", before)
    gone = "job_id NOT IN (SELECT job_id FROM sysjobs)"
    db.change(f"DELETE FROM jobguard_runs INDEXED BY ix_runs_open WHERE result IS NULL AND {gone}")
    for table in ("jobguard_overrides", "jobguard_methods", "jobguard_jobs"):
        db.change(f"DELETE FROM {table} WHERE {gone}")
    db.change("UPDATE jobguard_settings SET swept_at = ?", db.now())
    return [waiting]
