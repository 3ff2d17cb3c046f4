"""A job's script, as SSMS or dbatools would take it, for scenarios and tests of deployments."""

from typing import Any, NamedTuple

from jobguard.store import agent
from jobguard.store.operations import Operation, Sql, When
from jobguard.store.store import Store

_JOB = """SELECT j.enabled, j.description, j.start_step_id, j.delete_level, j.notify_level_email, j.notify_level_page,
    c.name AS category_name, e.name AS notify_email_operator_name, p.name AS notify_page_operator_name
FROM sysjobs AS j
LEFT JOIN syscategories AS c ON c.category_id = j.category_id
LEFT JOIN sysoperators AS e ON e.id = j.notify_email_operator_id
LEFT JOIN sysoperators AS p ON p.id = j.notify_page_operator_id
WHERE j.job_id = ?"""
_STEPS = """SELECT step_id, step_name, subsystem, command, database_name, cmdexec_success_code,
    on_success_action, on_success_step_id, on_fail_action, on_fail_step_id
FROM sysjobsteps WHERE job_id = ? ORDER BY step_id"""


class Script(NamedTuple):
    owner: str | None
    job: dict[str, Any]
    steps: list[dict[str, Any]]
    schedules: list[dict[str, Any]]

    def operations(self, name: str, owner: str | None = None) -> list[Operation]:
        """A schedule that still exists is attached, as one is whose uid is in the script."""
        settings = {key: value for key, value in self.job.items() if key != "start_step_id"}
        operations: list[Operation] = [agent.add_job(name, owner_login_name=owner or self.owner, **settings)]
        for step in map(dict, self.steps):
            operations.append(agent.add_step(name, step.pop("step_name"), **step))
        operations.append(agent.update_job(name, start_step_id=self.job["start_step_id"]))
        for schedule in map(dict, self.schedules):
            schedule_id = schedule.pop("schedule_id")
            exists = "EXISTS (SELECT 1 FROM sysschedules WHERE schedule_id = ?)"
            operations.append(When(Sql(exists, [schedule_id]), [agent.attach_schedule(name, schedule_id)]))
            operations.append(When(Sql(f"NOT {exists}", [schedule_id]), [agent.add_schedule(name, **schedule)]))
        return [*operations, agent.target_this_server(name)]


def script_of(store: Store, name: str) -> Script:
    job = store.snapshot(name).job
    rows = zip(store.query(_STEPS, job.job_id), job.steps, strict=True)
    schedules = [
        {key: value for key, value in each._asdict().items() if key not in ("owner", "shared")}
        for each in job.schedules
    ]
    return Script(
        job.owner, store.query(_JOB, job.job_id)[0], [row | {"proxy_name": step.proxy} for row, step in rows], schedules
    )
