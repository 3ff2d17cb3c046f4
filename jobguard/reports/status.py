"""How each job stands, and what its runs came to. Both include runs that no check or sweep has read yet."""

from datetime import datetime
from typing import NamedTuple

from jobguard.engine.facts import moment
from jobguard.engine.ledger import catch_up
from jobguard.model.header import on_error_of
from jobguard.model.inspection import header_fault
from jobguard.model.settings import ENABLED
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.reports import timetables
from jobguard.store.store import Store


class Status(NamedTuple):
    job: str
    enabled: bool
    running: bool
    streak: int
    last_success: datetime | None
    overrides: list[str]
    open_requests: int | None
    policies: list[str]
    on_error: str | None
    paused_until: datetime | None
    pause_reason: str | None
    run_once: bool
    guard_broken_since: datetime | None
    effect_error: str | None
    observed: str | None
    attached: bool = True
    unguarded: str | None = None
    """Why no header can be relied on to judge the job's starts."""
    running_since: datetime | None = None
    remarks: tuple[str, ...] = ()
    """What its policies say of it, such as that it is overdue."""
    sql_header: bool = False


class HistoryLine(NamedTuple):
    """A run, or something that a person did."""

    job: str
    start: datetime
    end: datetime | None
    result: str
    policy: str | None = None
    reason: str | None = None
    observed: str | None = None
    by: str | None = None


def status_of(snapshot: Snapshot) -> Status:
    job, enrolment, state = snapshot.job, snapshot.enrolment or Enrolment(), catch_up(snapshot).state
    paused = enrolment.paused_until is not None and enrolment.paused_until > snapshot.server.now
    in_force = [each for each in snapshot.overrides if each.setting != ENABLED or not job.enabled]
    return Status(
        job=job.name,
        enabled=job.enabled,
        running=job.running_since is not None,
        streak=state.streak,
        last_success=moment(state.last_success),
        overrides=[f"{each.setting.when_overridden} by '{each.policy}'" for each in in_force],
        open_requests=snapshot.queue.open if snapshot.queue else None,
        policies=[each.name for each in enrolment.policies],
        on_error=on_error_of(job),
        paused_until=enrolment.paused_until if paused else None,
        pause_reason=enrolment.pause_reason if paused else None,
        run_once=enrolment.runs_once_at(snapshot.server.now),
        guard_broken_since=enrolment.incident_since,
        effect_error=enrolment.effect_error,
        observed=state.observed,
        attached=snapshot.enrolment is not None,
        unguarded=why_unguarded(snapshot),
        running_since=job.running_since,
        remarks=(*state.remarks, *(f"protected by '{each.name}'" for each in enrolment.policies if each.protects)),
        sql_header=enrolment.sql_header,
    )


def why_unguarded(snapshot: Snapshot) -> str | None:
    if snapshot.enrolment is None:
        return "it is not attached"
    fault = header_fault(snapshot)
    if fault is None and (why := timetables.why_unusable(snapshot, snapshot.server.now)):
        return f"its timetable {why}"
    return fault and fault.text


def history(store: Store, snapshots: list[Snapshot], most: int) -> tuple[list[HistoryLine], list[HistoryLine]]:
    """The newest runs of one job or of every job, and people's actions on them, each oldest first."""
    rows, actions = store.runs(snapshots[0].job.job_id if len(snapshots) == 1 else None, most)
    runs: dict[object, HistoryLine] = {
        row.run_id: HistoryLine(row.job, row.started_at, row.ended_at, row.result, row.policy, row.reason, row.observed)
        for row in rows
    }
    recorded = {(each.job, each.start) for each in runs.values()}
    for snapshot in snapshots:
        for run in catch_up(snapshot).finished:
            if run.run_id in runs:
                runs[run.run_id] = runs[run.run_id]._replace(end=run.ended, result=run.result)
            elif (snapshot.job.name, run.started) not in recorded:
                runs[object()] = HistoryLine(snapshot.job.name, run.started, run.ended, run.result)
    done = [
        HistoryLine(row.job_name, row.done_at, row.paused_until, row.action, reason=row.reason, by=row.done_by)
        for row in reversed(actions)
    ]
    return sorted(runs.values(), key=lambda each: each.start)[-most:], done
