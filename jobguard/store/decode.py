"""Turns the result sets of `jobguard.snapshot` into snapshots."""

import json
from collections import defaultdict
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from operator import itemgetter

from jobguard.model.errors import JobguardError
from jobguard.model.job import Alert, Job, Route, Step
from jobguard.model.run import AgentOutcome, OpenRun
from jobguard.model.schedule import Schedule
from jobguard.model.settings import Override
from jobguard.model.snapshot import Claimed, Enrolment, QueueDepth, Server, Snapshot
from jobguard.model.state import PolicyCopy
from jobguard.model.times import instant, parse_zone, past_instant
from jobguard.store.backend import SCHEMA_VERSION, Results, Row, maybe_utc, reading, utc
from jobguard.store.overrides import setting_of, value_of

_schedule_columns = itemgetter(*Schedule._fields[3:13])


def snapshots(results: Results, *, any_version: bool = False) -> tuple[Server, list[Snapshot]]:
    (head,), policy_rows, window_rows, jobs, owner_rows, *details = results
    if not any_version:
        _require_version(head)
    server = _server(head, policy_rows, window_rows)
    owners = {row["owner_sid"]: row for row in owner_rows}
    by_job: dict[str, Results] = defaultdict(lambda: [[] for _ in details])
    for position, rows in enumerate(details):
        for row in rows:
            by_job[row["job_id"]][position].append(row)
    return server, [_snapshot(server, row, owners, by_job[row["job_id"]]) for row in jobs]


def _require_version(row: Row) -> None:
    version = row.get("installed_version", row["schema_version"])
    if version != SCHEMA_VERSION:
        raise JobguardError(
            f"The server has schema version {version}, and this jobguard needs {SCHEMA_VERSION}. "
            "Run `jobguard install` from the newer jobguard."
        )


def _server(row: Row, policy_rows: list[Row], window_rows: list[Row]) -> Server:
    now = utc(row["utc"])
    return Server(
        now=now,
        zone=server_zone(row["timezone"], now, timedelta(minutes=row["offset_minutes"])),
        name=row["name"] or "",
        login=row["login_name"],
        sysadmin=bool(row["sysadmin"]),
        has_cmdexec=bool(row["has_cmdexec"]),
        timezone=row["timezone"],
        operator=row["operator"],
        swept=maybe_utc(row["swept_at"]),
        policy_rows=tuple(map(dict, policy_rows)),
        window_rows=tuple(map(dict, window_rows)),
    )


def server_zone(name: str | None, now: datetime, offset: timedelta) -> tzinfo:
    """The recorded zone, else this machine's, else a fixed offset: the first that fits the server's clock."""
    try:
        if name and now.astimezone(zone := parse_zone(name)).utcoffset() == offset:
            return zone
        from tzlocal import get_localzone

        if now.astimezone(zone := get_localzone()).utcoffset() == offset:
            return zone
    except (ValueError, LookupError):
        pass
    return timezone(offset)


def _snapshot(server: Server, row: Row, owners: dict[object, Row], details: Results) -> Snapshot:
    steps, schedules, overrides, history, open_runs, queue = details
    owner = owners.get(row["owner_sid"]) or {"name": None, "sysadmin": False}
    running = row["running_since"]
    job = Job(
        job_id=row["job_id"],
        name=row["name"],
        created=_local(row["date_created"], server.zone),
        modified=_local(row["date_modified"], server.zone),
        category=row["category"] or "",
        enabled=bool(row["enabled"]),
        owner=owner["name"],
        owner_is_sysadmin=None if owner["sysadmin"] is None else bool(owner["sysadmin"]),
        operator=row["operator"],
        email=Alert(row["notify_level_email"], row["notify_email_operator_id"]),
        page=Alert(row["notify_level_page"], row["notify_page_operator_id"]),
        delete_level=row["delete_level"],
        start_step=row["start_step_id"],
        steps=tuple(map(step_of, steps)),
        schedules=tuple(_schedule(each, owners) for each in schedules),
        running_since=past_instant(reading(running), server.zone, server.now) if running else None,
        maintenance_plan=bool(row["maintenance_plans"]),
        multi_server=bool(row["multi_server"]),
    )
    last, depth = None, None
    if row["last_run_date"] and row["last_run_outcome"] in (0, 1, 3):
        last = AgentOutcome(
            row["last_run_date"], row["last_run_time"], row["last_run_outcome"], row["last_run_duration"]
        )
    if row["schedule_id"] is not None:
        depth = QueueDepth(row["schedule_id"], sum(q["due"] for q in queue), sum(q["requests"] for q in queue))
    return Snapshot(
        server=server,
        job=job,
        enrolment=None if row["version"] is None else _enrolment(row),
        overrides=tuple(map(_override, overrides)),
        history=tuple(map(_outcome, history)),
        last_outcome=last,
        open_runs=tuple(map(_open_run, open_runs)),
        queue=depth,
        claimed=tuple(Claimed(q["run_id"], q["requests"], q["retry_seconds"]) for q in queue if q["run_id"]),
    )


@lru_cache(maxsize=256)
def _local(value: datetime | str, zone: tzinfo) -> datetime:
    return instant(reading(value), zone)


def step_of(row: Row) -> Step:
    return Step(
        row["step_id"],
        row["step_name"],
        row["subsystem"],
        Route(row["on_success_action"], row["on_success_step_id"]),
        Route(row["on_fail_action"], row["on_fail_step_id"]),
        row["command"],
        row["proxy"],
    )


def _schedule(row: Row, owners: dict[object, Row]) -> Schedule:
    owner = owners.get(row["owner_sid"])
    columns = _schedule_columns(row)
    return Schedule._make(
        (row["schedule_id"], row["name"], bool(row["enabled"]), *columns, owner and owner["name"], row["jobs"] > 1)
    )


def _enrolment(row: Row) -> Enrolment:
    return Enrolment(
        version=row["version"],
        header=bool(row["header"]),
        start_step=row["start_step"],
        on_error=row["on_error"],
        error_action=row["error_action"],
        policy_path=row["policy_path"],
        policies=_copies(row["policies"]),
        state=row["state"],
        history_seen=row["history_seen"],
        paused_until=maybe_utc(row["paused_until"]),
        pause_reason=row["pause_reason"],
        resumed=maybe_utc(row["resumed_at"]),
        run_once=bool(row["run_once"]),
        incident_since=maybe_utc(row["incident_since"]),
        effect_error=row["effect_error"],
    )


@lru_cache(maxsize=256)
def _copies(text: str) -> tuple[PolicyCopy, ...]:
    # A job's owner can write this column, and must not be able to stop a sweep of everybody's jobs with it.
    try:
        return tuple(PolicyCopy(**each) for each in json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return ()


def _override(row: Row) -> Override:
    setting = setting_of(row["setting"], row["target"])
    original = value_of(setting, row["original_a"], row["original_b"])
    applied = value_of(setting, row["applied_a"], row["applied_b"])
    return Override(setting, original, applied, row["operator"], row["policy"])


def _outcome(row: Row) -> AgentOutcome:
    return AgentOutcome(
        row["run_date"],
        row["run_time"],
        row["run_status"],
        row["run_duration"],
        row["instance_id"],
        bool(row["alerted"]),
        row["last_step"],
    )


def _open_run(row: Row) -> OpenRun:
    worked = None if row["worked"] is None else bool(row["worked"])
    return OpenRun(row["id"], utc(row["started_at"]), row["run_date"], row["run_time"], row["verdict"], worked)
