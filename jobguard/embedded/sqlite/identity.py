"""Jobs that are made again or copied: `adopt`, `carry_state` and `read_roster`."""

from jobguard.embedded.sqlite.notices import add_notice, told_today
from jobguard.embedded.sqlite.session import RowSets, Session
from jobguard.model.header import OURS, VERDICT, start_behind_header
from jobguard.model.inspection import checks_in_sql
from jobguard.model.job import QUIT_FAILURE

_SUCCESSORS = """
SELECT s.job_id, same_owner, header, start_step, policy_path, launcher, paused_until, pause_reason, named_until,
    named_reason, sql_header, owner_sid, CASE WHEN same_owner THEN on_error END AS on_error,
    CASE WHEN same_owner THEN proxy END AS proxy, CASE WHEN same_owner THEN policies ELSE '[]' END AS policies,
    (SELECT COUNT(*) FROM jobguard_overrides WHERE job_id = old_id) AS overrides
FROM jobguard_successors AS s JOIN jobguard_jobs AS g ON g.job_id = old_id JOIN sysjobs AS j ON j.job_id = s.job_id"""
_GONE = """
SELECT job_id, last_name, gone_since, gone_told, notify, policy_path,
    (SELECT COUNT(*) FROM jobguard_open_requests WHERE job_id = g.job_id) AS open_requests
FROM jobguard_jobs AS g
WHERE last_name IS NOT NULL AND job_id NOT IN (SELECT job_id FROM sysjobs)
    AND job_id NOT IN (SELECT job_id FROM jobguard_archives)"""
_ORPHANS = """
SELECT job_id, MIN(method) AS method, MIN(COALESCE(not_before, due_since, submitted_at)) AS due_from,
    version IS NOT NULL AS was_attached, gone_since
FROM jobguard_open_requests LEFT JOIN jobguard_jobs USING (job_id)
WHERE version IS NULL OR job_id NOT IN (SELECT job_id FROM sysjobs) GROUP BY job_id"""
_FOLLOW_SCHEDULES = """
UPDATE jobguard_overrides SET target = renamed.schedule_id
FROM (
    SELECT name, MIN(schedule_id) AS schedule_id FROM sysjobschedules JOIN sysschedules USING (schedule_id)
    WHERE job_id = ?1 GROUP BY name
) AS renamed
WHERE job_id = ?1 AND schedule_name = renamed.name
    AND target IN (SELECT MIN(target) FROM jobguard_overrides WHERE job_id = ?1 GROUP BY schedule_name)"""
_DROP_REDEPLOYED = """
DELETE FROM jobguard_overrides WHERE job_id = ?1 AND applied_a <> CASE setting
    WHEN 'email' THEN (SELECT notify_level_email FROM sysjobs WHERE job_id = ?1)
    WHEN 'page' THEN (SELECT notify_level_page FROM sysjobs WHERE job_id = ?1)
    WHEN 'schedule_enabled' THEN (SELECT enabled FROM sysschedules WHERE schedule_id = target)
END"""
_STRANDED = (
    "The job was recreated with a different owner, so its on-demand requests and methods are on hold. "
    "If that owner is meant to have them, run `jobguard attach` on the job."
)


def adopt(db: Session, job_id: str) -> None:
    job = db.find_job(job_id)
    if db.rows("SELECT 1 FROM jobguard_jobs WHERE job_id = ?", job_id):
        return
    ours = {step.name: step for step in db.steps(job_id) if step.name in OURS}
    old = db.row("SELECT * FROM jobguard_successors WHERE job_id = ?", job_id)
    if old:
        _carry_state(db, old["old_id"], job_id, old["same_owner"])
    elif ours:
        db.insert("jobguard_jobs", {"job_id": job_id, "start_step": 1, "policies": "[]", "arrived": "copy"})
    else:
        return
    columns = {"last_name": job["name"], "last_owner_sid": job["owner_sid"]} | ({"header": 1} if ours else {})
    if start_step := start_behind_header(list(ours.values())):
        columns["start_step"] = start_step
    if (in_sql := checks_in_sql(list(ours.values()))) is not None:
        columns |= {"sql_header": 1} if in_sql else {"sql_header": 0, "timetable_id": None}
    error_action = ours[VERDICT].on_fail.action if VERDICT in ours else None
    if not (old and old["same_owner"] and error_action == QUIT_FAILURE):
        columns["error_action"] = error_action
    db.update("jobguard_jobs", columns, job_id=job_id)
    db.change("DELETE FROM jobguard_unattached WHERE job_id = ?", job_id)


def read_roster(db: Session) -> RowSets:
    unattached = db.rows("SELECT u.*, owner_sid FROM jobguard_unattached AS u LEFT JOIN sysjobs USING (job_id)")
    orphans = [dict(row) | {"was_told": told_today(db, row["job_id"], "stranded")} for row in db.rows(_ORPHANS)]
    for_a_sysadmin = [db.rows(_GONE), orphans] if db.is_sysadmin() else [[], []]
    return [db.readable(db.rows(_SUCCESSORS)), db.readable(unattached), *for_a_sysadmin]


def _carry_state(db: Session, old_id: str, job_id: str, same_owner: bool) -> None:
    db.change(
        "UPDATE jobguard_jobs SET version = version + 1, gone_since = NULL, gone_told = NULL, effect_error = NULL, "
        "arrived = CASE WHEN ? THEN IFNULL(arrived, 'recreated') ELSE 'new owner' END WHERE job_id = ?",
        *(same_owner, old_id),
    )
    for table in ("jobs", "runs", "actions", *(("methods", "requests", "overrides") if same_owner else ())):
        db.update(f"jobguard_{table}", {"job_id": job_id}, job_id=old_id)
    if same_owner:
        db.change(_FOLLOW_SCHEDULES, job_id)
        db.change(_DROP_REDEPLOYED, job_id)
        return
    db.change(
        "UPDATE jobguard_jobs SET policies = '[]', state = json_remove(state, '$.memory'), notify = NULL, "
        "on_error = NULL, proxy = NULL, schedule_id = NULL, run_once = 0 WHERE job_id = ?",
        job_id,
    )
    db.change("DELETE FROM jobguard_overrides WHERE job_id = ?", old_id)
    if db.rows("SELECT 1 FROM jobguard_methods WHERE job_id = ?", old_id):
        add_notice(db, job_id, "stranded", _STRANDED)
