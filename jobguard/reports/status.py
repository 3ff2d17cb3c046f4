"""How each job stands, and what about it needs attention. Runs that no check or sweep has read yet count too."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from jobguard.config.selector import Selector
from jobguard.engine.facts import moment
from jobguard.engine.ledger import CaughtUp, catch_up
from jobguard.model.durations import format_duration
from jobguard.model.errors import NoMatchError, describe
from jobguard.model.header import on_error_of
from jobguard.model.inspection import header_fault
from jobguard.model.settings import EMAIL, ENABLED, PAGE
from jobguard.model.snapshot import Enrolment, Server, Snapshot
from jobguard.model.text import count
from jobguard.model.times import show
from jobguard.reports import timetables
from jobguard.runtime.coverage import missing_guard
from jobguard.runtime.guard import Guard
from jobguard.runtime.lookup import find_jobs

_LONG_WAIT = timedelta(hours=1)
_ODD_ENDINGS = {
    "stopped": "its last run was stopped",
    "cancelled": "its last run was cancelled",
    "unknown": "the outcome of its last run is unknown",
}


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
    last_result: str | None = None
    """Of the latest run that got past the header."""
    muted: bool = False
    due_requests: int | None = None
    due_since: datetime | None = None
    """When the oldest open request fell due."""
    attention: tuple[str, ...] = ()
    """Why somebody should look at the job, with the gravest reason first."""


class Surveyed(NamedTuple):
    snapshot: Snapshot
    caught: CaughtUp
    status: Status


class Survey(NamedTuple):
    server: Server
    jobs: list[Surveyed]
    """Those that are attached or ought to be, by name."""
    faults: list[str]
    """One for each job whose state cannot be read."""
    agent_is_down: bool | None
    """None unless the login is a sysadmin, since no other can tell."""

    def lasting_faults(self) -> list[str]:
        """What checks and sweeps have found wrong with policies and queues, once however many jobs it concerns."""
        jobs_with: dict[str, list[str]] = {}
        for _, caught, status in self.jobs:
            for fault in dict.fromkeys([*caught.state.check_faults, *caught.state.sweep_faults]):
                if not (caught.state.header_fault and caught.state.header_fault in fault):
                    jobs_with.setdefault(fault, []).append(status.job)
        return [
            f"For {count(len(jobs), 'job') if jobs[1:] else repr(jobs[0])}: {fault}"
            for fault, jobs in jobs_with.items()
        ]

    def troubles(self) -> list[str]:
        """What needs attention on the server as a whole."""
        agent = "SQL Server Agent is not running, so no job starts." if self.agent_is_down else None
        return [*filter(None, [agent, sweep_trouble(self.server)]), *self.lasting_faults(), *self.faults]


def survey(guard: Guard, selector: Selector | None = None) -> Survey:
    server, snapshots = find_jobs(guard.store, selector)
    snapshots = [
        each
        for each in snapshots
        if each.enrolment or (selector and selector.names(each.job)) or missing_guard(guard, each)
    ]
    if selector and not snapshots:
        raise NoMatchError("No attached job matches that selection")
    jobs, faults = [], []
    for snapshot in snapshots:
        try:
            caught = catch_up(snapshot)
            jobs.append(Surveyed(snapshot, caught, status_of(snapshot, caught)))
        except Exception as error:  # One broken job must not hide the rest.
            faults.append(f"{snapshot.job.name}: {describe(error)}")
    return Survey(server, jobs, faults, guard.store.agent_is_down() if server.sysadmin else None)


def status_of(snapshot: Snapshot, caught: CaughtUp | None = None) -> Status:
    job, enrolment, state = snapshot.job, snapshot.enrolment or Enrolment(), (caught or catch_up(snapshot)).state
    now, queue = snapshot.server.now, snapshot.queue
    paused = enrolment.paused_until is not None and enrolment.paused_until > now
    overrides = [each for each in snapshot.overrides if each.setting != ENABLED or not job.enabled]
    status = Status(
        job=job.name,
        enabled=job.enabled,
        running=job.running_since is not None,
        streak=state.streak,
        last_success=moment(state.last_success),
        overrides=[f"{each.setting.when_overridden} by '{each.policy}'" for each in overrides],
        open_requests=queue.open if queue else None,
        policies=[each.name for each in enrolment.policies],
        on_error=on_error_of(job),
        paused_until=enrolment.paused_until if paused else None,
        pause_reason=enrolment.pause_reason if paused else None,
        run_once=enrolment.runs_once_at(now),
        guard_broken_since=enrolment.incident_since,
        effect_error=enrolment.effect_error,
        observed=state.observed,
        attached=snapshot.enrolment is not None,
        unguarded=why_unguarded(snapshot),
        running_since=job.running_since,
        remarks=(*state.remarks, *(f"protected by '{each.name}'" for each in enrolment.policies if each.protects)),
        sql_header=enrolment.sql_header,
        last_result=state.last_work[2] if state.last_work else None,
        muted=any(each.setting in (EMAIL, PAGE) for each in overrides),
        due_requests=queue.due if queue else None,
        due_since=queue.due_from if queue and queue.due_from and queue.due_from <= now else None,
    )
    attention = (*_faults(status, snapshot), *_failures(status, snapshot), *state.remarks, *_waits(status, snapshot))
    return status._replace(attention=attention) if attention else status


def why_unguarded(snapshot: Snapshot) -> str | None:
    if snapshot.enrolment is None:
        return "it is not attached"
    fault = header_fault(snapshot)
    if fault is None and (why := timetables.why_unusable(snapshot, snapshot.server.now)):
        return f"its timetable {why}"
    return fault and fault.text


def _faults(status: Status, snapshot: Snapshot) -> Iterator[str]:
    if status.unguarded:
        yield f"not guarded: {status.unguarded}"
    if status.guard_broken_since:
        yield f"guard broken since {show(status.guard_broken_since, snapshot.server.zone)}"
    if status.effect_error:
        yield f"a change fails: {status.effect_error}"
    if not status.enabled and (override := snapshot.override(ENABLED)):
        yield f"{ENABLED.when_overridden} by '{override.policy}'"


def _failures(status: Status, snapshot: Snapshot) -> Iterator[str]:
    """A job that a person has disabled has been seen to."""
    if not snapshot.as_configured().enabled:
        return
    if status.last_result in _ODD_ENDINGS:
        yield _ODD_ENDINGS[status.last_result]
    if status.streak > 1:
        yield f"{status.streak:,} failures in a row"
    elif status.last_result == "failed":
        yield "its last run failed"
    if status.attached and status.last_success is None and (status.last_result or snapshot.last_outcome):
        yield "no success on record"


def _waits(status: Status, snapshot: Snapshot) -> Iterator[str]:
    if status.due_since and snapshot.server.now - status.due_since > _LONG_WAIT:
        yield f"a request has waited since {show(status.due_since, snapshot.server.zone)}"


def gravity(status: Status) -> tuple[bool | int, ...]:
    """Sorts the jobs that most need attention first."""
    is_sound = not (status.unguarded or status.guard_broken_since or status.effect_error)
    return not status.attention, is_sound, -status.streak if status.attention else 0


def in_force(status: Status, zone: tzinfo) -> Sequence[str]:
    """Whatever else is out of the ordinary about a job."""
    is_disabled_by_hand = not status.enabled and not any(each.startswith("disabled") for each in status.overrides)
    notes = [
        status.running_since and f"running since {show(status.running_since, zone)}",
        is_disabled_by_hand and "disabled",
        *status.remarks,
        *status.overrides,
        status.paused_until and f"paused until {show(status.paused_until, zone)} ({status.pause_reason})",
        status.run_once and "run-once is waiting for the next start",
        status.observed,
    ]
    return [each for each in notes if isinstance(each, str) and each not in status.attention]


def sweep_trouble(server: Server) -> str | None:
    if server.swept is None:
        return "No sweep has run yet."
    age = abs(server.now - server.swept)
    return f"The last sweep was {format_duration(age)} ago." if age > server.sweep_allowance else None
