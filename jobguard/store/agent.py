"""Agent's own procedures, as operations. `columns` are further parameters under Agent's names."""

from jobguard.model.job import QUIT_FAILURE, Step
from jobguard.store.operations import Call, Operation, Sql, When

JOB_ID = "(SELECT job_id FROM sysjobs WHERE name = ?)"
"""Operations name a job, so that a script of them holds no id."""


def add_operator(name: str, email_address: str) -> Operation:
    """Unless there is one of that name."""
    add = Call("dbo.sp_add_operator", {"name": name, "email_address": email_address})
    return When(Sql("NOT EXISTS (SELECT 1 FROM sysoperators WHERE name = ?)", [name]), [add])


def add_category(name: str) -> Operation:
    """Unless there is one of that name."""
    add = Call("dbo.sp_add_category", {"name": name})
    return When(Sql("NOT EXISTS (SELECT 1 FROM syscategories WHERE name = ?)", [name]), [add])


def has_job(job: str) -> Sql:
    return Sql("EXISTS (SELECT 1 FROM sysjobs WHERE name = ?)", [job])


def add_job(job: str, /, **columns: object) -> Call:
    return Call("dbo.sp_add_job", {"job_name": job, **columns})


def target_this_server(job: str) -> Call:
    return Call("dbo.sp_add_jobserver", {"job_name": job})


def update_job(job: str, /, **columns: object) -> Call:
    return Call("dbo.sp_update_job", {"job_name": job, **columns})


def delete_job(job: str) -> Call:
    return Call("dbo.sp_delete_job", {"job_name": job})


def add_step(job: str, step_name: str, /, **columns: object) -> Call:
    return Call("dbo.sp_add_jobstep", {"job_name": job, "step_name": step_name, **columns})


def step_id_of(job: str, step_name: str) -> Sql:
    return Sql(f"(SELECT step_id FROM sysjobsteps WHERE job_id = {JOB_ID} AND step_name = ?)", [job, step_name])


def quits_on_failure(job: str, step_name: str) -> Sql:
    step = f"SELECT 1 FROM sysjobsteps WHERE job_id = {JOB_ID} AND step_name = ?"
    return Sql(f"EXISTS ({step} AND on_fail_action = ?)", [job, step_name, QUIT_FAILURE])


def update_step(job: str, step_name: str, /, **columns: object) -> list[Operation]:
    return [
        Call("dbo.sp_update_jobstep", {"job_name": job, "step_id": step_id_of(job, step_name), **columns}),
        # sp_update_jobstep does not tell Agent to reload the job, and sp_update_job does.
        update_job(job, start_step_id=Sql("(SELECT start_step_id FROM sysjobs WHERE name = ?)", [job])),
    ]


def set_command(job: str, step_name: str, command: str | None) -> list[Operation]:
    return update_step(job, step_name, command=command)


def write_routes(job: str, steps: list[Step]) -> Call:
    """Gives the steps these routes, whatever Agent has made of them, and reads them back."""
    return Call("jobguard.write_routes", {"job_id": Sql(JOB_ID, [job]), "routes": routes_of(steps)})


def routes_of(steps: list[Step]) -> list[dict[str, int]]:
    return [
        {
            "step_id": step.step_id,
            "success_action": step.on_success.action,
            "success_step": step.on_success.step_id,
            "fail_action": step.on_fail.action,
            "fail_step": step.on_fail.step_id,
        }
        for step in steps
    ]


def add_schedule(job: str, /, **columns: object) -> Call:
    return Call("dbo.sp_add_jobschedule", {"job_name": job, **columns})


def attach_schedule(job: str, schedule_id: int) -> Call:
    return Call("dbo.sp_attach_schedule", {"job_name": job, "schedule_id": schedule_id})


def enable_schedule(schedule_id: int) -> Operation:
    is_off = Sql("EXISTS (SELECT 1 FROM sysschedules WHERE schedule_id = ? AND enabled = 0)", [schedule_id])
    return When(is_off, [Call("dbo.sp_update_schedule", {"schedule_id": schedule_id, "enabled": 1})])


def own_schedule(job: str, /, **columns: str | int) -> Sql:
    """The id of the schedule that has these values and is this job's alone; NULL if there is none."""
    tests = "".join(f" AND s.{name} = ?" for name in columns)
    return Sql(
        "(SELECT MIN(s.schedule_id) FROM sysschedules AS s JOIN sysjobschedules AS l ON l.schedule_id = s.schedule_id\n"
        f"    WHERE l.job_id = {JOB_ID}{tests}\n"
        "        AND (SELECT COUNT(*) FROM sysjobschedules WHERE schedule_id = s.schedule_id) = 1)",
        [job, *columns.values()],
    )


def update_schedule(schedule_id: Sql, /, **columns: object) -> Call:
    return Call("dbo.sp_update_schedule", {"schedule_id": schedule_id, **columns})


def start_on_alert(job: str, alert: str) -> Call:
    return Call("dbo.sp_update_alert", {"name": alert, "job_name": job})
