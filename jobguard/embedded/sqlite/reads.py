"""The procedures that only read."""

from datetime import timedelta

from jobguard.embedded.sqlite.notices import wake_for
from jobguard.embedded.sqlite.runs import held_places
from jobguard.embedded.sqlite.session import HIGH, LOW, Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.store.backend import SCHEMA_VERSION

_SETTINGS = """
SELECT *, EXISTS (SELECT 1 FROM jobguard_policies) OR EXISTS (SELECT 1 FROM jobguard_windows) AS has_rows,
    (SELECT agent_start_date FROM syssessions ORDER BY session_id DESC LIMIT 1) AS agent_started,
    (SELECT has_cmdexec FROM jobguard_platform) AS has_cmdexec, EXISTS (SELECT 1 FROM jobguard_places) AS has_places,
    EXISTS (SELECT 1 FROM jobguard_timetables) AS has_timetables
FROM jobguard_settings"""
_JOBS = """
SELECT j.job_id, j.name, j.enabled, c.name AS category, owner_sid, start_step_id, delete_level, notify_level_email,
    notify_email_operator_id, notify_level_page, notify_page_operator_id, o.name AS operator, date_created,
    date_modified, (SELECT start_execution_date FROM running_jobs WHERE job_id = j.job_id) AS running_since,
    (SELECT COUNT(*) FROM sysmaintplan_subplans WHERE job_id = j.job_id) AS maintenance_plans,
    c.category_type = 2 AS multi_server, last_run_date, last_run_time, last_run_outcome, last_run_duration,
    version, header, start_step, on_error, error_action, schedule_id, policy_path, policies, state, history_seen,
    paused_until, pause_reason, resumed_at, run_once, incident_since, effect_error, launcher, proxy, arrived,
    paused_at, named_until, named_reason, newer_pause_until, run_once_until, pause_ended_at, version_number,
    sql_header, timetable_id, instr(description, ' -- jobguard has muted: [') AS alert_note
FROM sysjobs AS j
LEFT JOIN jobguard_jobs AS g ON g.job_id = j.job_id
LEFT JOIN syscategories AS c ON c.category_id = j.category_id
LEFT JOIN sysoperators AS o ON o.id = j.notify_email_operator_id
LEFT JOIN sysjobservers AS l ON l.job_id = j.job_id
WHERE j.job_id BETWEEN ? AND ? AND (? OR g.job_id IS NOT NULL)"""
_STEPS = """
SELECT job_id, step_id, step_name, subsystem, on_success_action, on_success_step_id, on_fail_action, on_fail_step_id,
    proxy_name AS proxy, cmdexec_success_code,
    CASE WHEN step_name IN ('jobguard check', 'jobguard verdict') THEN database_name END AS database_name,
    CASE WHEN step_name IN ('jobguard check', 'jobguard verdict', 'jobguard drain')
        OR job_id = (SELECT job_id FROM sysjobs WHERE name = 'jobguard sweep') THEN command END AS command
FROM sysjobsteps WHERE job_id BETWEEN ? AND ? ORDER BY job_id, step_id"""
_SCHEDULES = """
SELECT l.job_id, s.*, (SELECT COUNT(*) FROM sysjobschedules WHERE schedule_id = s.schedule_id) AS jobs
FROM sysjobschedules AS l JOIN sysschedules AS s USING (schedule_id)
WHERE l.job_id BETWEEN ? AND ? ORDER BY l.job_id, l.schedule_id"""
_HISTORY = """
SELECT job_id, instance_id, run_date, run_time, run_status, run_duration,
    operator_id_emailed OR operator_id_paged AS alerted,
    (SELECT CASE WHEN step_id > 0 THEN step_name END FROM sysjobhistory
        WHERE job_id = h.job_id AND instance_id < h.instance_id ORDER BY instance_id DESC LIMIT 1) AS last_step
FROM sysjobhistory AS h INDEXED BY ix_history
WHERE job_id = ? AND instance_id > ? AND step_id = 0 AND run_status IN (0, 1, 3) ORDER BY instance_id DESC LIMIT ?"""
_SEEN = """
SELECT instance_id FROM sysjobhistory WHERE job_id = ?1 AND instance_id = ?2 AND step_id = 0
    AND CASE WHEN json_valid(?3) THEN json_extract(?3, '$.read_last') = json_array(run_date, run_time) END"""
_OPEN_RUNS = """
SELECT job_id, id, started_at, run_date, run_time, verdict, worked, stop, objections, agent_status, agent_duration
FROM jobguard_runs INDEXED BY ix_runs_open
WHERE result IS NULL AND job_id BETWEEN ? AND ? ORDER BY job_id, id"""
_QUEUES = """
SELECT job_id, run_id, CASE WHEN run_id THEN retry_seconds END AS retry_seconds, method, COUNT(*) AS requests,
    SUM(CASE status WHEN 'pending' THEN IFNULL(not_before, '') <= ?3 ELSE IFNULL(lease_until < ?3, 0) END) AS due,
    MIN(COALESCE(not_before, due_since, submitted_at)) AS due_from,
    COUNT(CASE WHEN not_before > ?4 THEN 1 END) AS far_off
FROM jobguard_requests INDEXED BY ix_requests_open
WHERE finished_at IS NULL AND job_id BETWEEN ?1 AND ?2 GROUP BY 1, 2, 3, 4"""
_OTHERS = """
SELECT DISTINCT j.job_id, j.owner_sid
FROM jobguard_jobs AS g, json_each(g.policies) AS p, json_each(p.value, '$.others') AS o
JOIN sysjobs AS j ON j.name = o.value WHERE g.job_id = ?1 AND j.job_id <> ?1"""
_AGENT_LAST_SEEN = """SELECT MAX(IFNULL(stop_execution_date, start_execution_date)) FROM sysjobactivity
WHERE session_id < (SELECT MAX(session_id) FROM syssessions)"""
_TIMETABLES = """
SELECT *, stretches = (SELECT COUNT(*) FROM jobguard_stretches WHERE timetable_id = id) AS is_whole
FROM jobguard_timetables WHERE id IN (SELECT timetable_id FROM jobguard_jobs WHERE job_id BETWEEN ? AND ?)"""


def snapshot(
    db: Session,
    job_id: str | None = None,
    job_name: str | None = None,
    every_job: bool = False,
    whole_history: bool = False,
) -> RowSets:
    with db.transaction("BEGIN"):
        one = job_id if job_name is None else db.find_job(job_id, job_name, to_read=True)["job_id"]
        jobs, *details = _read_jobs(db, one, every_job, whole_history)
        if one and not jobs:
            db.find_job(one, to_read=True)
        others = db.rows(_OTHERS, one) if one and '"others"' in (jobs[0]["policies"] or "") else []
        more = [rows for other in db.readable(others) for rows in _read_jobs(db, other["job_id"])]
        return [*_read_server(db, one), jobs, *details, *more]


def _read_server(db: Session, one: str | None) -> RowSets:
    now = db.clock()
    server = dict(db.row(_SETTINGS)) | {
        "installed_version": SCHEMA_VERSION,
        "utc": now,
        "offset_minutes": (now.astimezone(db.zone).utcoffset() or timedelta()).total_seconds() / 60,
        "name": db.server_name(),
        "login_name": db.login,
        "sysadmin": db.is_sysadmin(),
        "agent_last_seen": None if one else db.value(_AGENT_LAST_SEEN),
    }
    return [
        [server],
        db.rows("SELECT * FROM jobguard_policies") if server["has_rows"] else [],
        db.rows("SELECT * FROM jobguard_windows ORDER BY id") if server["has_rows"] else [],
        held_places(db) if server["has_places"] else [],
        db.rows(_TIMETABLES, one or LOW, one or HIGH) if server["has_timetables"] else [],
    ]


def _read_jobs(db: Session, one: str | None, every_job: bool = False, whole_history: bool = False) -> RowSets:
    bounds = one or LOW, one or HIGH
    jobs = db.readable(db.rows(_JOBS, *bounds, every_job or bool(one)))
    history: list[Row] = []
    for job in jobs:
        if one or whole_history or job["version"] is not None:
            after, most = (0, -1) if whole_history else (_seen(db, job), 1000)
            history += reversed(db.rows(_HISTORY, job["job_id"], after, most))
    owners = {job["owner_sid"] for job in jobs}
    has_requests = db.rows("SELECT 1 FROM jobguard_open_requests WHERE job_id BETWEEN ? AND ? LIMIT 1", *bounds)
    return [
        jobs,
        [{"owner_sid": owner, "name": owner, "sysadmin": _is_sysadmin(db, owner)} for owner in owners],
        db.rows(_STEPS, *bounds),
        db.rows(_SCHEDULES, *bounds),
        db.rows("SELECT * FROM jobguard_overridden WHERE job_id BETWEEN ? AND ?", *bounds),
        history,
        db.rows(_OPEN_RUNS, *bounds),
        db.rows(_QUEUES, *bounds, db.now(), wake_for(db)) if has_requests else [],
    ]


def read_job_names(db: Session, name: str) -> RowSets:
    return [[row for row in db.rows("SELECT name FROM sysjobs") if row["name"].lower() == name.lower()]]


def read_login(db: Session, login: str) -> RowSets:
    db.require_sysadmin("Checking permissions")
    return [[{"answer": _is_sysadmin(db, login)}]]


def read_access(db: Session) -> RowSets:
    db.require_sysadmin("Checking permissions")
    return [
        db.rows(
            "SELECT * FROM access UNION ALL SELECT 'method', job_id, method FROM jobguard_methods "
            "UNION ALL SELECT 'owner', owner_sid, MIN(name) FROM sysjobs GROUP BY owner_sid"
        )
    ]


def replica_role(db: Session, database: str) -> RowSets:
    if not (rows := db.rows("SELECT is_primary AS answer FROM databases WHERE name = ?", database)):
        raise JobguardError(f"There is no database '{database}' on this server. Check the policy.")
    return [rows]


def _seen(db: Session, job: Row) -> int:
    return db.value(_SEEN, job["job_id"], job["history_seen"], job["state"]) or 0


def _is_sysadmin(db: Session, login: str) -> bool | None:
    if db.is_sysadmin(login):
        return True
    return None if db.has("unknown", login, login) else False
