"""Restores a deleted job from its archive: disabled, unattached, and with its old owner."""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from jobguard.model import header
from jobguard.model.errors import JobguardError
from jobguard.model.job import Route, Step
from jobguard.model.text import fold, suggestion
from jobguard.store import admin, agent, reconciling
from jobguard.store.operations import Operation, refuse_if
from jobguard.store.rows import Archive
from jobguard.store.store import Store


class Restoration(NamedTuple):
    name: str
    operations: list[Operation]
    notes: list[str]
    """What could not come back as it was."""


def plan_undelete(store: Store, name: str, new_name: str | None = None, reason: str | None = None) -> Restoration:
    archives, rows = store.archives()
    archive = next((each for each in archives if fold(each.job_name) == fold(name)), None)
    if archive is None:
        names = [each.job_name for each in archives]
        raise JobguardError(f"There is no archive of a deleted job '{name}'{suggestion(name, names) or '.'}")
    if new_name is not None and not 0 < len(new_name.strip()) <= 128:
        raise JobguardError("A job's name has 1 to 128 characters.")
    name = new_name.strip() if new_name else archive.job_name
    if any(fold(each.job.name) == fold(name) for each in store.snapshots(every_job=True)[1]):
        raise JobguardError(f"A job named '{name}' exists. Give the restored one another name with --as.")
    _check_owner(store, archive)
    (job,), steps, schedules, alerts = (
        json.loads(part or "[]") for part in (archive.job, archive.steps, archive.schedules, archive.alerts)
    )
    existing = {(row.kind, row.name) for row in rows}
    schedule_ids = {(row.id, row.name) for row in rows if row.kind == "schedule"}
    notes = _drop_what_is_gone(job, existing)

    start_step, recorded_start = job.pop("start_step_id"), job.pop("own_start_step")
    del job["name"]
    operations: list[Operation] = [agent.add_job(name, **job, enabled=0, owner_login_name=archive.owner)]
    operations += _own_steps(name, steps, start_step, recorded_start)
    for schedule in schedules:
        schedule_id = schedule.pop("schedule_id")
        still_there = (schedule_id, schedule["name"]) in schedule_ids
        operations.append(
            agent.attach_schedule(name, schedule_id) if still_there else agent.add_schedule(name, **schedule)
        )
    operations.append(agent.target_this_server(name))
    for alert in alerts:
        if ("alert", alert["name"]) in existing:
            operations.append(agent.start_on_alert(name, alert["name"]))
        else:
            notes.append(f"The alert '{alert['name']}' is gone or starts another job now.")
    operations.append(reconciling.note_unattached(name, by_choice=True))
    operations.append(admin.log_action(name, "undelete", reason))
    return Restoration(name, operations, notes)


def undoing(name: str) -> list[Operation]:
    message = f"The job '{name}' was not restored by `undelete`, or has been enabled since, so it is not deleted."
    return [refuse_if(admin.is_not_just_restored(name), message), agent.delete_job(name)]


def _own_steps(job: str, rows: list[dict[str, Any]], start_step: int, recorded_start: int) -> Iterator[Operation]:
    """The archived steps but jobguard's. They go in with no routes, which are then written all together."""
    steps, columns = [], {}
    for row in sorted(rows, key=lambda row: row["step_id"]):
        on_success = Route(row.pop("on_success_action"), row.pop("on_success_step_id"))
        on_fail = Route(row.pop("on_fail_action"), row.pop("on_fail_step_id"))
        step = Step(row.pop("step_id"), row.pop("step_name"), on_success=on_success, on_fail=on_fail)
        steps.append(step)
        columns[step.name] = row
    own = header.own_steps(steps)
    for step in own:
        yield agent.add_step(job, step.name, step_id=step.step_id, **columns[step.name])
    yield agent.write_routes(job, own)
    yield agent.update_job(job, start_step_id=header.own_start(steps, start_step, recorded_start))


def _check_owner(store: Store, archive: Archive) -> None:
    if archive.owner is None:
        raise JobguardError(
            "The job's owner no longer has a login, and it cannot be restored under another owner. Restore the login."
        )
    if archive.owner_was_sysadmin:
        return
    is_sysadmin = store.is_sysadmin(archive.owner)
    if is_sysadmin is None:
        raise JobguardError(
            f"The server cannot tell whether the job's owner {archive.owner} has become a sysadmin. "
            "Check that it can reach a domain controller."
        )
    if is_sysadmin:
        raise JobguardError(
            f"The job's owner {archive.owner} has become a sysadmin, so its steps would run with more rights "
            "than they had. Read them in jobguard.archives, and create the job by hand."
        )


def _drop_what_is_gone(job: dict[str, Any], existing: Collection[tuple[str, str]]) -> list[str]:
    notes = []
    for way in ("email", "page", "netsend"):
        operator = job.get(f"notify_{way}_operator_name")
        if operator and ("operator", operator) not in existing:
            del job[f"notify_{way}_operator_name"], job[f"notify_level_{way}"]
            notes.append(f"The operator '{operator}' is gone, so the job has no {way} alert.")
    if ("category", job.get("category_name")) not in existing:
        notes.append(f"The category '{job.pop('category_name', '')}' is gone.")
    return notes
