"""Taking jobguard's steps out of a job, and routing steps: `clear_header`, `remove_steps` and `write_routes`."""

from jobguard.embedded.sqlite import agent
from jobguard.embedded.sqlite.identity import adopt
from jobguard.embedded.sqlite.overrides import recover_alerts
from jobguard.embedded.sqlite.session import Row, Session
from jobguard.model import header
from jobguard.model.errors import JobguardError
from jobguard.model.inspection import overwritten
from jobguard.store.agent import routes_of

_STEPS = "SELECT * FROM sysjobsteps WHERE job_id = ? ORDER BY step_id"
_GUARDED = """SELECT job_id, name FROM sysjobs WHERE job_id IN (
    SELECT job_id FROM jobguard_jobs
    UNION SELECT job_id FROM sysjobsteps WHERE step_name IN ('jobguard check', 'jobguard verdict', 'jobguard drain')
) ORDER BY name"""


def clear_header(db: Session, job_name: str, routes: list[dict[str, int]], start_step: int) -> None:
    db.require_sysadmin("Attaching a job")
    job = db.find_job(job_name=job_name)
    adopt(db, job["job_id"])
    if remove_steps(db, job) != start_step or routes_of(db.steps(job["job_id"])) != routes:
        raise JobguardError(
            f"The steps of '{job_name}' have changed since this was planned. Run `jobguard attach` again."
        )


def lock_unchanged(db: Session, job_id: str, job_version: int, version: int | None = None) -> None:
    db.require_sysadmin("A sweep")
    is_as_seen = db.rows(
        "SELECT 1 FROM sysjobs LEFT JOIN jobguard_jobs USING (job_id) LEFT JOIN jobguard_unattached USING (job_id) "
        "WHERE job_id = ? AND version_number = ? AND version IS ? AND by_choice IS NOT 1",
        *(job_id, job_version, version),
    )
    if not is_as_seen or db.is_running(job_id):
        raise JobguardError("The job has changed since the sweep looked at it.")


def require_removable(db: Session, job_id: str | None = None) -> None:
    jobs = db.rows("SELECT job_id, name FROM sysjobs WHERE job_id = ?", job_id) if job_id else db.rows(_GUARDED)
    for each_id, name in jobs:
        if db.is_running(each_id) and not db.value("SELECT agent_is_down FROM server"):
            raise JobguardError(f"The job '{name}' is running. Wait until it ends.")
        if (fault := overwritten(tuple(db.steps(each_id)))) and fault.step in header.OURS:
            raise JobguardError(
                f"The step '{fault.step}' of '{name}' holds a command that is not jobguard's. "
                f"Move that to the step that it was meant for, and delete the step '{fault.step}'."
            )


def remove_steps(db: Session, job: Row) -> int:
    """Returns the job's own start step."""
    job_id = job["job_id"]
    require_removable(db, job_id)
    steps = db.steps(job_id)
    recover_alerts(db, job_id)
    start = header.own_start(
        steps,
        db.value("SELECT start_step_id FROM sysjobs WHERE job_id = ?", job_id),
        db.value("SELECT start_step FROM jobguard_jobs WHERE job_id = ? AND header", job_id),
    )
    if ours := [step for step in steps if step.name in header.OURS]:
        with db.as_owner(job["owner_sid"]):
            for step in reversed(ours):
                agent.sp_delete_jobstep(db, step.step_id, job_id)
            write_routes(db, job_id, routes_of(header.own_steps(steps)))
            agent.sp_update_job(db, job_id, start_step_id=start)
    return start


def write_routes(db: Session, job_id: str, routes: list[dict[str, int]]) -> None:
    rows, present = db.rows(_STEPS, job_id), routes_of(db.steps(job_id))
    for route in routes:
        if route not in present:
            agent.sp_update_jobstep(
                db,
                route["step_id"],
                job_id,
                on_success_action=route["success_action"],
                on_success_step_id=route["success_step"],
                on_fail_action=route["fail_action"],
                on_fail_step_id=route["fail_step"],
                additional_parameters=rows[route["step_id"] - 1]["additional_parameters"],
            )
