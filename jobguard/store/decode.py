"""Turns the result sets of `jobguard.snapshot` into snapshots."""

import json
from collections import defaultdict
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import TypeVar

from jobguard.model.errors import JobguardError
from jobguard.model.inspection import ALERT_NOTE
from jobguard.model.job import Alert, Job, Route, Step
from jobguard.model.launcher import read_launcher
from jobguard.model.roster import Gone, Inheritance, Orphans, Roster, Unattached
from jobguard.model.run import AGENT_CANCELLED, AGENT_FAILED, AGENT_SUCCEEDED, AgentOutcome, Objection, OpenRun
from jobguard.model.schedule import Schedule
from jobguard.model.settings import Override
from jobguard.model.snapshot import (
    LEAST_SWEEP_ALLOWANCE,
    Claimed,
    Enrolment,
    HeldPlace,
    PolicyRow,
    QueueDepth,
    Server,
    Snapshot,
    StoredTimetable,
    WindowRow,
)
from jobguard.model.state import PolicyCopy
from jobguard.model.times import instant, parse_zone, past_instant
from jobguard.store.backend import SCHEMA_VERSION
from jobguard.store.overrides import setting_of, value_of
from jobguard.store.results import Results
from jobguard.store.rows import SuccessorRow
from jobguard.store.snapshot_rows import (
    JobRow,
    OpenRunRow,
    OutcomeRow,
    OverrideRow,
    OwnerRow,
    RequestsRow,
    ScheduleRow,
    ServerRow,
    StepRow,
)

D = TypeVar("D", StepRow, ScheduleRow, OverrideRow, OutcomeRow, OpenRunRow, RequestsRow)


def snapshots(results: Results, *, any_version: bool = False) -> tuple[Server, list[Snapshot]]:
    head = results.one(ServerRow)
    if head.installed_version != SCHEMA_VERSION and not any_version:
        raise JobguardError(
            f"The server has schema version {head.installed_version}, and this jobguard needs {SCHEMA_VERSION}. "
            "Run `jobguard install` from the newer jobguard."
        )
    zone = server_zone(head.timezone, head.utc, timedelta(minutes=head.offset_minutes))
    server = Server(
        now=head.utc,
        zone=zone,
        name=head.name or "",
        login=head.login_name,
        sysadmin=head.sysadmin,
        has_cmdexec=head.has_cmdexec,
        timezone=head.timezone,
        operator=head.operator,
        swept=head.swept_at,
        policy_rows=tuple(results.rows(PolicyRow)),
        window_rows=tuple(results.rows(WindowRow)),
        policy_path=head.policy_path,
        launcher=read_launcher(head.launcher),
        auto_attach=bool(head.auto_attach),
        retention=timedelta(days=head.retention_days),
        agent_started=past_instant(head.agent_started, zone, head.utc) if head.agent_started else None,
        sweep_gap=None if head.sweep_gap is None else timedelta(seconds=head.sweep_gap),
        sweep_allowance=max(LEAST_SWEEP_ALLOWANCE, timedelta(seconds=head.sweep_allowance or 0)),
        agent_last_seen=past_instant(head.agent_last_seen, zone, head.utc) if head.agent_last_seen else None,
        places=tuple(results.rows(HeldPlace, optional=True)),
        timetables={each.id: each for each in results.rows(StoredTimetable, optional=True)},
    )
    details = _Details(server, results)
    return server, [details.snapshot(row) for row in results.rows(JobRow)]


def roster(results: Results) -> Roster:
    def inheritance(row: SuccessorRow) -> Inheritance:
        enrolment = Enrolment(
            header=row.header,
            start_step=row.start_step,
            on_error=row.on_error,
            policy_path=row.policy_path,
            policies=_copies(row.policies),
            paused_until=row.paused_until,
            pause_reason=row.pause_reason,
            launcher=read_launcher(row.launcher),
            proxy=row.proxy,
            arrived="recreated" if row.same_owner else "new owner",
            named_until=row.named_until,
            named_reason=row.named_reason,
            sql_header=bool(row.sql_header),
        )
        return Inheritance(enrolment, has_overrides=row.overrides > 0)

    successors = {row.job_id: inheritance(row) for row in results.rows(SuccessorRow)}
    return Roster(successors, results.rows(Unattached), results.rows(Gone), results.rows(Orphans))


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


class _Details:
    """The rows that belong to jobs, by job."""

    def __init__(self, server: Server, results: Results) -> None:
        self._server = server
        self._owners = {row.owner_sid: row for row in results.rows(OwnerRow)}
        self._steps = _by_job(results.rows(StepRow))
        self._schedules = _by_job(results.rows(ScheduleRow))
        self._overrides = _by_job(results.rows(OverrideRow))
        self._outcomes = _by_job(results.rows(OutcomeRow))
        self._open_runs = _by_job(results.rows(OpenRunRow))
        self._requests = _by_job(results.rows(RequestsRow))

    def snapshot(self, row: JobRow) -> Snapshot:
        requests, last, depth = self._requests[row.job_id], None, None
        if row.last_run_date and row.last_run_outcome in (AGENT_FAILED, AGENT_SUCCEEDED, AGENT_CANCELLED):
            last = AgentOutcome(row.last_run_date, row.last_run_time, row.last_run_outcome, row.last_run_duration)
        if row.schedule_id is not None:
            due, still_open = sum(each.due for each in requests), sum(each.requests for each in requests)
            due_from = min((each.due_from for each in requests if each.due_from), default=None)
            depth = QueueDepth(row.schedule_id, due, still_open, due_from, sum(each.far_off for each in requests))
        return Snapshot(
            server=self._server,
            job=self._job(row),
            enrolment=_enrolment(row),
            overrides=tuple(map(_override, self._overrides[row.job_id])),
            history=tuple(map(_outcome, self._outcomes[row.job_id])),
            last_outcome=last,
            open_runs=tuple(map(_open_run, self._open_runs[row.job_id])),
            queue=depth,
            claimed=tuple(Claimed(each.run_id, each.requests, each.retry_seconds) for each in requests if each.run_id),
            waiting=tuple((each.method, each.due_from) for each in requests if each.due_from and not each.run_id),
        )

    def _job(self, row: JobRow) -> Job:
        zone, owner = self._server.zone, self._owners.get(row.owner_sid)
        steps = tuple(map(step_of, self._steps[row.job_id]))
        return Job(
            job_id=row.job_id,
            name=row.name,
            created=instant(row.date_created, zone),
            modified=past_instant(row.date_modified, zone, self._server.now),
            category=row.category or "",
            enabled=row.enabled,
            owner=owner.name if owner else None,
            owner_is_sysadmin=owner.sysadmin if owner else False,
            operator=row.operator,
            email=Alert(row.notify_level_email, row.notify_email_operator_id),
            page=Alert(row.notify_level_page, row.notify_page_operator_id),
            delete_level=row.delete_level,
            start_step=row.start_step_id,
            steps=steps,
            schedules=tuple(map(self._schedule, self._schedules[row.job_id])),
            running_since=past_instant(row.running_since, zone, self._server.now) if row.running_since else None,
            maintenance_plan=row.maintenance_plans,
            multi_server=row.multi_server,
            version=row.version_number,
            has_server=row.last_run_date is not None,
            has_alert_note=bool(row.alert_note) or any(ALERT_NOTE in step.command for step in steps if step.command),
        )

    def _schedule(self, row: ScheduleRow) -> Schedule:
        columns, owner = row._asdict(), self._owners.get(row.owner_sid)
        del columns["job_id"], columns["owner_sid"], columns["jobs"]
        return Schedule(**columns, owner=owner.name if owner else None, shared=row.jobs > 1)


def _by_job(rows: list[D]) -> dict[str, list[D]]:
    by_job: dict[str, list[D]] = defaultdict(list)
    for row in rows:
        by_job[row.job_id].append(row)
    return by_job


def step_of(row: StepRow) -> Step:
    on_success = Route(row.on_success_action, row.on_success_step_id)
    on_fail = Route(row.on_fail_action, row.on_fail_step_id)
    settings = row.command, row.proxy, row.database_name, row.cmdexec_success_code or 0
    return Step(row.step_id, row.step_name, row.subsystem, on_success, on_fail, *settings)


def _enrolment(row: JobRow) -> Enrolment | None:
    if row.version is None:
        return None
    return Enrolment(
        version=row.version,
        header=row.header,
        start_step=row.start_step,
        on_error=row.on_error,
        error_action=row.error_action,
        policy_path=row.policy_path,
        policies=_copies(row.policies),
        state=row.state,
        history_seen=row.history_seen,
        paused_until=row.paused_until,
        pause_reason=row.pause_reason,
        resumed=row.resumed_at,
        run_once=row.run_once,
        incident_since=row.incident_since,
        effect_error=row.effect_error,
        launcher=read_launcher(row.launcher),
        proxy=row.proxy,
        arrived=row.arrived,
        paused_at=row.paused_at,
        named_until=row.named_until,
        named_reason=row.named_reason,
        newer_pause_until=row.newer_pause_until,
        run_once_until=row.run_once_until,
        pause_ended=row.pause_ended_at,
        sql_header=bool(row.sql_header),
        timetable_id=row.timetable_id,
    )


@lru_cache(maxsize=256)
def _copies(text: str) -> tuple[PolicyCopy, ...]:
    # A job's owner can write this column, and must not be able to stop a sweep of everybody's jobs with it.
    try:
        return tuple(PolicyCopy(**each | {"others": tuple(each.get("others", ()))}) for each in json.loads(text))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return ()


def _override(row: OverrideRow) -> Override:
    setting = setting_of(row.setting, row.target)
    original = value_of(setting, row.original_a, row.original_b)
    return Override(setting, original, value_of(setting, row.applied_a, row.applied_b), row.operator, row.policy)


def _outcome(row: OutcomeRow) -> AgentOutcome:
    return AgentOutcome(
        row.run_date, row.run_time, row.run_status, row.run_duration, row.instance_id, row.alerted, row.last_step
    )


def _open_run(row: OpenRunRow) -> OpenRun:
    objections = None if row.objections is None else _objections(row.objections)
    outcome = None
    if row.agent_status is not None:
        outcome = AgentOutcome(row.run_date, row.run_time, row.agent_status, row.agent_duration)
    return OpenRun(
        row.id, row.started_at, row.run_date, row.run_time, row.verdict, row.worked, row.stop, objections, outcome
    )


@lru_cache(maxsize=256)
def _objections(text: str) -> tuple[Objection, ...]:
    wanted = ("policy", "verdict", "reason", "lost", "deferred")
    return tuple(Objection(**{name: each[name] for name in wanted if name in each}) for each in json.loads(text))
