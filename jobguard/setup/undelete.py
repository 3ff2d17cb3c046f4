"""Restores a deleted job from its archive: disabled, unattached, and with its old owner."""

import json
from typing import Any, NamedTuple

from jobguard.model import header
from jobguard.model.errors import JobguardError
from jobguard.model.text import fold, suggestion
from jobguard.store.backend import Call, Row
from jobguard.store.decode import step_of
from jobguard.store.store import Store


class Restoration(NamedTuple):
    name: str
    calls: list[Call]
    notes: list[str]
    """What could not come back as it was."""


def plan_undelete(store: Store, name: str, new_name: str | None = None, reason: str | None = None) -> Restoration:
    archives, rows = store.archives()
    archive = next((each for each in archives if fold(each["job_name"]) == fold(name)), None)
    if archive is None:
        names = [each["job_name"] for each in archives]
        raise JobguardError(f"There is no archive of a deleted job '{name}'{suggestion(name, names) or '.'}")
    name = new_name or archive["job_name"]
    if any(fold(each.job.name) == fold(name) for each in store.snapshots(every_job=True)[1]):
        raise JobguardError(f"A job named '{name}' exists. Give the restored one another name with --as.")
    _check_owner(store, archive)
    (job,), steps, schedules, alerts = (
        json.loads(archive[part] or "[]") for part in ("job", "steps", "schedules", "alerts")
    )
    existing = {(row["kind"], row["name"]) for row in rows}
    schedule_ids = {(row["id"], row["name"]) for row in rows if row["kind"] == "schedule"}
    notes = _drop_what_is_gone(job, existing)

    steps.sort(key=lambda step: step["step_id"])
    routed = [step_of({"command": None, "proxy": None} | step) for step in steps]
    start = header.own_start(routed, job.pop("start_step_id"), job.pop("own_start_step"))
    del job["name"]
    target = {"job_name": name}
    calls = [Call("dbo.sp_add_job", job | target | {"enabled": 0, "owner_login_name": archive["owner"]})]
    own = header.own_steps(routed)
    # Each step goes in last with no routes, because Agent renumbers a route that points at or past a new step.
    for step, row in zip(own, (row for row in steps if row["step_name"] not in header.OURS), strict=True):
        plain = {key: value for key, value in row.items() if key not in header.ROUTE_COLUMNS}
        calls.append(Call("dbo.sp_add_jobstep", plain | target | {"step_id": step.step_id}))
    for step, added in zip(own, calls[1:], strict=True):
        routes = dict(zip(header.ROUTE_COLUMNS, (*step.on_success, *step.on_fail), strict=True))
        kept = {"step_id": step.step_id, "additional_parameters": added.arguments.get("additional_parameters")}
        calls.append(Call("dbo.sp_update_jobstep", target | routes | kept))
    calls.append(Call("dbo.sp_update_job", target | {"start_step_id": start}))
    for schedule in schedules:
        schedule_id = schedule.pop("schedule_id")
        if (schedule_id, schedule["name"]) in schedule_ids:
            calls.append(Call("dbo.sp_attach_schedule", target | {"schedule_id": schedule_id}))
        else:
            calls.append(Call("dbo.sp_add_jobschedule", target | schedule))
    calls.append(Call("dbo.sp_add_jobserver", target))
    for alert in alerts:
        if ("alert", alert["name"]) in existing:
            calls.append(Call("dbo.sp_update_alert", target | alert))
        else:
            notes.append(f"The alert '{alert['name']}' is gone or starts another job now.")
    calls.append(Call("jobguard.log_action", target | {"action": "undelete", "reason": reason}))
    return Restoration(name, calls, notes)


def _check_owner(store: Store, archive: Row) -> None:
    if archive["owner"] is None:
        raise JobguardError(
            "The job's owner is no longer a login, and no other owner's rights will do. Restore the login."
        )
    if archive["owner_was_sysadmin"]:
        return
    is_sysadmin = store.is_sysadmin(archive["owner"])
    if is_sysadmin is None:
        raise JobguardError(
            f"The server cannot tell whether the job's owner {archive['owner']} has become a sysadmin. "
            "Check that it can reach a domain controller."
        )
    if is_sysadmin:
        raise JobguardError(
            f"The job's owner {archive['owner']} has become a sysadmin, so its steps would run with more rights "
            "than they had. Read them in jobguard.archives, and create the job by hand."
        )


def _drop_what_is_gone(job: dict[str, Any], existing: set[tuple[str, str]]) -> list[str]:
    notes = []
    for way in ("email", "page", "netsend"):
        operator = job.get(f"notify_{way}_operator_name")
        if operator and ("operator", operator) not in existing:
            del job[f"notify_{way}_operator_name"], job[f"notify_level_{way}"]
            notes.append(f"The operator '{operator}' is gone, so the job has no {way} alert.")
    if ("category", job.get("category_name")) not in existing:
        notes.append(f"The category '{job.pop('category_name', '')}' is gone.")
    return notes
