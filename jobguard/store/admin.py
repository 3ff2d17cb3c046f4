"""A sysadmin's operations on jobguard's own tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, OURS
from jobguard.model.job import Step
from jobguard.model.launcher import Launcher
from jobguard.model.state import PolicyCopy
from jobguard.store.agent import JOB_ID, routes_of
from jobguard.store.encode import copies_text
from jobguard.store.housekeeping import FOLLOW_METHODS, REMEMBER_JOBS
from jobguard.store.operations import Call, Operation, Sql, When, refuse_if

HAS_CMDEXEC = Sql("(SELECT has_cmdexec FROM jobguard.platform) = 1")
SA = Sql("(SELECT sa FROM jobguard.platform)")
"""The name of the built-in sysadmin, which can be changed."""
HAS_HEADERS = Sql("EXISTS (SELECT 1 FROM sysjobsteps WHERE step_name IN (?, ?, ?))", OURS)
_IS_PAST_VERSION_1 = "(SELECT schema_version FROM jobguard.settings) > 1"
_LONGEST_RETENTION_DAYS = 36_600
_ONLY_HERE = {
    # The table's lock waits for a request that is being submitted or claimed, which a row's would pass over.
    "open requests": "jobguard.requests WITH (TABLOCK) WHERE finished_at IS NULL",
    "archives of deleted jobs": "jobguard.archives",
    "policy rows": "jobguard.policies",
}


class Enrolling(NamedTuple):
    """What `attach` writes in a job's row. The rest of the row is state, and is kept."""

    header: bool
    sql_header: bool
    start_step: int
    on_error: str | None
    error_action: int
    policy_path: str | None
    policies: Sequence[PolicyCopy]
    notify: str | None
    launcher: Launcher | None
    proxy: str | None


def clear_header(job: str, own_steps: list[Step], start_step: int) -> Call:
    """Locks the job and takes jobguard's steps out. It refuses unless these steps are what is left."""
    return Call("jobguard.clear_header", {"job_name": job, "routes": routes_of(own_steps), "start_step": start_step})


def enrol(job: str, row: Enrolling) -> Iterator[Operation]:
    yield Sql(
        "INSERT INTO jobguard.jobs (job_id, version, header, start_step, policies, state, history_seen, run_once)\n"
        "SELECT job_id, 0, 0, 1, '[]', '{}', 0, 0 FROM sysjobs\n"
        "WHERE name = ? AND job_id NOT IN (SELECT job_id FROM jobguard.jobs)",
        [job],
    )
    columns = row._asdict() | {"policies": copies_text(row.policies), "launcher": row.launcher and row.launcher.text()}
    assignments = "".join(f",\n    {name} = ?" for name in columns)
    yield Sql(
        f"UPDATE jobguard.jobs SET version = version + 1, arrived = NULL{assignments}\nWHERE job_id = {JOB_ID}",
        [*columns.values(), job],
    )
    yield Sql(f"{REMEMBER_JOBS} AND j.name = ?", [job])
    yield Sql(f"DELETE FROM jobguard.unattached WHERE job_id = {JOB_ID}", [job])


def set_launcher(job: str, launcher: Launcher) -> Sql:
    return Sql(f"UPDATE jobguard.jobs SET launcher = ? WHERE job_id = {JOB_ID}", [launcher.text(), job])


def write_alert_note(job: str) -> Call:
    return Call("jobguard.write_alert_note", {"job_id": Sql(JOB_ID, [job])})


def take_waiting_requests() -> Sql:
    return Sql(FOLLOW_METHODS)


def release_method(method: str, job_id: str) -> Sql:
    return Sql("DELETE FROM jobguard.methods WHERE LOWER(method) = LOWER(?) AND job_id = ?", [method, job_id])


def set_queue(job: str, schedule: str | None, methods: Sequence[str]) -> Iterator[Operation]:
    """With no schedule and no methods, the job has no queue."""
    yield Sql(
        "UPDATE jobguard.jobs SET schedule_id = (\n"
        "    SELECT s.schedule_id FROM sysjobschedules AS l JOIN sysschedules AS s ON s.schedule_id = l.schedule_id\n"
        f"    WHERE l.job_id = {JOB_ID} AND s.name = ?\n) WHERE job_id = {JOB_ID}",
        [job, schedule, job],
    )
    yield Sql(f"DELETE FROM jobguard.methods WHERE job_id = {JOB_ID}", [job])
    for method in methods:
        holder = Sql(
            "(SELECT j.name FROM jobguard.methods AS m JOIN sysjobs AS j ON j.job_id = m.job_id "
            "WHERE LOWER(m.method) = LOWER(?))",
            [method],
        )
        message = f"The method '{method}' already belongs to the job '{{2}}'. A method has one job."
        yield refuse_if(holder._replace(text=f"{holder.text} IS NOT NULL"), message, holder)
        yield Sql("DELETE FROM jobguard.methods WHERE LOWER(method) = LOWER(?)", [method])
        yield Sql(f"INSERT INTO jobguard.methods (method, job_id) SELECT ?, {JOB_ID}", [method, job])


def log_action(job: str, action: str, reason: str | None = None) -> Call:
    return Call("jobguard.log_action", {"job_name": job, "action": action, "reason": reason})


def detach(job: str, reason: str | None) -> Call:
    return Call("jobguard.detach", {"job_name": job, "reason": reason})


def configure(
    timezone: str | None = None,
    operator: str | None = None,
    mail_profile: str | None = None,
    retention_days: int | None = None,
) -> Iterator[Operation]:
    """A setting that is None keeps the value that it has."""
    if retention_days is not None and retention_days > _LONGEST_RETENTION_DAYS:
        raise JobguardError(f"History can be kept for at most {_LONGEST_RETENTION_DAYS:,} days.")
    if operator is not None:
        known = "(SELECT MIN(name) FROM sysoperators WHERE LOWER(name) = LOWER(?))"
        message = f"There is no operator '{operator}'. Create it in SQL Server Agent first."
        yield refuse_if(Sql(f"{known} IS NULL", [operator]), message)
        yield Sql(f"UPDATE jobguard.settings SET operator = {known}", [operator])
    if mail_profile is not None:
        is_unknown = Sql("NOT EXISTS (SELECT 1 FROM sysmail_profile WHERE name = ?)", [mail_profile])
        yield refuse_if(is_unknown, f"There is no Database Mail profile '{mail_profile}'.")
    for column, value in {"timezone": timezone, "mail_profile": mail_profile, "retention_days": retention_days}.items():
        if value is not None:
            yield Sql(f"UPDATE jobguard.settings SET {column} = ?", [value])


def set_policy_path(path: str) -> Iterator[Operation]:
    """The jobs that were attached with the server's old folder follow it to the new one."""
    yield Sql(
        "UPDATE jobguard.jobs SET policy_path = NULL WHERE policy_path = (SELECT policy_path FROM jobguard.settings)"
    )
    yield Sql("UPDATE jobguard.settings SET policy_path = ?", [path])


def remember_first(column: Literal["policy_path", "launcher"], value: str) -> Sql:
    """Gives the server a setting that it does not have yet."""
    return Sql(f"UPDATE jobguard.settings SET {column} = ? WHERE {column} IS NULL", [value])


def set_server_launcher(launcher: Launcher | None) -> Sql:
    return Sql("UPDATE jobguard.settings SET launcher = ?", [launcher and launcher.text()])


def set_auto_attach(on: bool) -> Sql:
    return Sql("UPDATE jobguard.settings SET auto_attach = ?", [int(on)])


def put_policy(name: str, kind: str | None, settings: Mapping[str, object]) -> Iterator[Operation]:
    """Writes a row of `jobguard.policies`, or with no kind deletes it."""
    yield Sql("DELETE FROM jobguard.policies WHERE name = ?", [name])
    if kind:
        yield Sql(
            "INSERT INTO jobguard.policies (name, kind, settings) VALUES (?, ?, ?)", [name, kind, json.dumps(settings)]
        )


def has_header_with_another(python: str) -> Sql:
    """Whether an attached job's check starts another interpreter than this quoted one."""
    return Sql(
        "EXISTS (SELECT 1 FROM sysjobsteps AS s JOIN jobguard.jobs AS g ON g.job_id = s.job_id\n"
        "    WHERE g.header = 1 AND s.step_name = ? AND s.command LIKE '\"%\" -I -X utf8 -m jobguard %'\n"
        "        AND SUBSTRING(s.command, 1, ?) <> ?)",
        [CHECK, len(python), python],
    )


def require_all_removable() -> Operation:
    """So that a refusal comes before any job is detached. Version 1 has no such procedure."""
    return When(Sql(_IS_PAST_VERSION_1), [Call("jobguard.require_removable", {})])


def has_jobs_to_detach() -> Sql:
    """Version 1 cannot detach a copy that was never attached."""
    return Sql(
        "(EXISTS (SELECT 1 FROM jobguard.jobs AS g JOIN sysjobs AS j ON j.job_id = g.job_id)\n"
        f"    OR ({HAS_HEADERS.text} AND {_IS_PAST_VERSION_1}))",
        HAS_HEADERS.parameters,
    )


def has_been_used() -> Sql:
    return Sql("(EXISTS (SELECT 1 FROM jobguard.jobs) OR EXISTS (SELECT 1 FROM jobguard.runs))")


def is_not_just_restored(job: str) -> Sql:
    return Sql(
        "NOT EXISTS (SELECT 1 FROM sysjobs AS j JOIN jobguard.actions AS a ON a.job_id = j.job_id\n"
        "    WHERE j.name = ? AND j.enabled = 0 AND a.action = 'undelete')",
        [job],
    )


def refuse_to_lose_data() -> Iterator[Operation]:
    for what, rows in _ONLY_HERE.items():
        message = f"Uninstalling would lose {what}. Save what you need, then add --discard-data."
        yield refuse_if(Sql(f"EXISTS (SELECT 1 FROM {rows})"), message)
