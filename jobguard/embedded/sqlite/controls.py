"""What people do to a job: attach, detach, pause, resume and run once."""

from typing import Any

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.notices import deliver
from jobguard.embedded.sqlite.overrides import forget_lost_alerts, jobs_of, restore_settings
from jobguard.embedded.sqlite.requests import switch_queue
from jobguard.embedded.sqlite.session import Session
from jobguard.model import header
from jobguard.model.errors import JobguardError
from jobguard.model.job import GO_TO, NEXT_STEP, QUIT_FAILURE, QUIT_SUCCESS, Route, Step
from jobguard.model.text import matches
from jobguard.store.backend import Row
from jobguard.store.decode import step_of

_STEPS = "SELECT *, proxy_name AS proxy FROM sysjobsteps WHERE job_id = ? ORDER BY step_id"


def attach(db: Session, job_name: str, policies: str, on_error: str = "run", **given: Any) -> None:
    db.require_sysadmin("Attaching a job")
    job = db.find_job(job_name=job_name)
    job_id, schedule_name = job["job_id"], given.get("schedule_name")
    schedule_id = db.value(
        "SELECT schedule_id FROM sysjobschedules JOIN sysschedules USING (schedule_id) WHERE job_id = ? AND name = ?",
        *(job_id, schedule_name),
    )
    if schedule_name and jobs_of(db, schedule_id) != [job_id]:
        raise JobguardError(f"The schedule '{schedule_name}' must belong to the job '{job_name}' alone.")
    if db.value("SELECT schedule_id FROM jobguard_jobs WHERE job_id = ?", job_id) != schedule_id:
        switch_queue(db, job, on=True)
    _register(db, job_id, given.get("methods", ()))

    start_step = _remove_steps(db, job)
    error_action = GO_TO if on_error == "run" else QUIT_FAILURE
    if "check_command" in given:
        _add_steps(db, job_id, start_step, error_action, given)
    db.change("INSERT OR IGNORE INTO jobguard_jobs (job_id) VALUES (?)", job_id)
    _change_state(
        db,
        job_id,
        header="check_command" in given,
        start_step=start_step,
        on_error=on_error if given.get("on_error_by_hand") else None,
        error_action=error_action,
        schedule_id=schedule_id,
        policy_path=given.get("policy_path"),
        policies=policies,
        notify=given.get("notify"),
    )
    log_action(db, "attach", job_name)


def pause(db: Session, job_name: str, reason: str = "", until_utc: str = "") -> None:
    if not reason.strip():
        raise JobguardError("A pause needs a @reason.")
    if until_utc <= db.now():
        raise JobguardError("The end of the pause has passed already.")
    for job in _selected(db, job_name, "pause", reason, until_utc):
        _change_state(db, job["job_id"], paused_until=until_utc, pause_reason=reason)


def resume(db: Session, job_name: str, reason: str | None = None) -> None:
    for job in _selected(db, job_name, "resume", reason):
        _change_state(db, job["job_id"], paused_until=None, pause_reason=None, resumed_at=db.now())
        restore_settings(db, job, "schedule_start")


def run_once(db: Session, job_name: str, reason: str | None = None) -> None:
    for job in _selected(db, job_name, "run_once", reason):
        _change_state(db, job["job_id"], run_once=True)
        restore_settings(db, job, "schedule_start")


def detach(db: Session, job_name: str, reason: str | None = None) -> None:
    for job in _selected(db, job_name, "detach", reason):
        _remove_steps(db, job)
        forget_lost_alerts(db, job)
        restore_settings(db, job)
        switch_queue(db, job, on=True)
        db.update("jobguard_notices", {"lasting": 0}, lasting=1, job_id=job["job_id"])
        deliver(db, job["job_id"])
        for table in ("jobguard_methods", "jobguard_jobs"):
            db.change(f"DELETE FROM {table} WHERE job_id = ?", job["job_id"])


def log_action(db: Session, action: str, job_name: str, reason: str | None = None, until: str | None = None) -> None:
    job = db.find_job(job_name=job_name)
    what = {"job_id": job["job_id"], "job_name": job["name"], "action": action, "paused_until": until}
    db.insert("jobguard_actions", what | {"reason": reason, "done_by": db.login, "done_at": db.now()})


def _selected(db: Session, pattern: str, action: str, reason: str | None, until: str | None = None) -> list[Row]:
    """The jobs that an action applies to, each with the action logged."""
    jobs = "SELECT job_id, name, owner_sid, header FROM sysjobs LEFT JOIN jobguard_jobs USING (job_id)"
    if named := db.rows(f"{jobs} WHERE name = ?", pattern):
        found = [job for job in named if job["header"] is not None or action == "detach"]
    else:
        attached = db.rows(f"{jobs} WHERE header IS NOT NULL")
        found = [
            job for job in attached if matches(pattern.lower(), job["name"].lower()) and db.may_act(job["owner_sid"])
        ]
    if not found:
        raise JobguardError(f"No attached job that you may act for matches '{pattern}'. The wildcards are * and ?.")
    for job in found:
        log_action(db, action, job["name"], reason, until)
        if action in ("pause", "run_once") and not job["header"]:
            raise JobguardError(f"{job['name']}: It has no header, so its starts cannot be skipped or let through.")
    return found


def _change_state(db: Session, job_id: str, **columns: object) -> None:
    version = db.value("SELECT version FROM jobguard_jobs WHERE job_id = ?", job_id)
    db.update("jobguard_jobs", columns | {"version": version + 1}, job_id=job_id)


def _register(db: Session, job_id: str, methods: list[str]) -> None:
    db.change("DELETE FROM jobguard_methods WHERE job_id = ?", job_id)
    for method in methods:
        if other := db.value("SELECT name FROM jobguard_methods JOIN sysjobs USING (job_id) WHERE method = ?", method):
            raise JobguardError(f"The method '{method}' already belongs to the job '{other}'. A method has one job.")
        db.change("REPLACE INTO jobguard_methods VALUES (?, ?)", method, job_id)


def _remove_steps(db: Session, job: Row) -> int:
    """Take jobguard's steps out, and return the job's own start step."""
    job_id = job["job_id"]
    if db.is_running(job_id):
        raise JobguardError(f"The job '{job['name']}' is running. Wait until it ends.")
    steps = [step_of(row) for row in db.rows(_STEPS, job_id)]
    start = header.own_start(
        steps,
        db.value("SELECT start_step_id FROM sysjobs WHERE job_id = ?", job_id),
        db.value("SELECT start_step FROM jobguard_jobs WHERE job_id = ? AND header", job_id),
    )
    own = header.own_steps(steps)
    if len(own) == len(steps):
        return start
    with db.as_owner(job["owner_sid"]):
        for step in reversed(steps):
            if step.name in header.OURS:
                agent.sp_delete_jobstep(db, step.step_id, job_id)
        _write_routes(db, job_id, own)
        agent.sp_update_job(db, job_id, start_step_id=start)
    return start


def _add_steps(db: Session, job_id: str, start_step: int, error_action: int, given: dict[str, Any]) -> None:
    program = {"subsystem": "CmdExec", "proxy_name": given.get("proxy_name")}
    ours = {
        header.CHECK: program | {"command": given["check_command"]},
        header.VERDICT: {"command": given["verdict_command"], "database_name": "msdb"},
    }
    if "drain_command" in given:
        ours[header.DRAIN] = program | {"command": given["drain_command"]}

    def shifted(route: Route) -> Route:
        return Route(route.action, route.step_id and route.step_id + len(ours))

    own = [
        Step(step.step_id + len(ours), step.name, on_success=shifted(step.on_success), on_fail=shifted(step.on_fail))
        for step in map(step_of, db.rows(_STEPS, job_id))
    ]
    to_own = shifted(Route(GO_TO, start_step)) if own else Route(QUIT_SUCCESS, 0)
    to_work = Route(GO_TO, 3) if header.DRAIN in ours else to_own
    routes = [
        Step(1, header.CHECK, on_success=to_work, on_fail=Route(NEXT_STEP, 0)),
        Step(2, header.VERDICT, on_fail=to_work if error_action == GO_TO else Route(QUIT_FAILURE, 0)),
    ]
    if header.DRAIN in ours:
        after_failure = to_own if own and given.get("drain_optional") else Route(QUIT_FAILURE, 0)
        routes.append(Step(3, header.DRAIN, on_success=to_own, on_fail=after_failure))
    for step_id, (name, columns) in enumerate(ours.items(), 1):
        agent.sp_add_jobstep(db, job_id, step_id=step_id, step_name=name, **columns)
    _write_routes(db, job_id, routes + own)
    agent.sp_update_job(db, job_id, start_step_id=1)


def _write_routes(db: Session, job_id: str, steps: list[Step]) -> None:
    for step, row in zip(steps, db.rows(_STEPS, job_id), strict=True):
        routes: dict[str, Any] = dict(zip(header.ROUTE_COLUMNS, (*step.on_success, *step.on_fail), strict=True))
        if any(row[column] != value for column, value in routes.items()):
            extra = row["additional_parameters"]
            agent.sp_update_jobstep(db, step.step_id, job_id, additional_parameters=extra, **routes)
