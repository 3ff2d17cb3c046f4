"""Everything that one decision needs, read at once."""

from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple

from jobguard.model.job import Job
from jobguard.model.launcher import Launcher
from jobguard.model.run import AgentOutcome, OpenRun
from jobguard.model.settings import Override, Setting
from jobguard.model.state import PolicyCopy

LEAST_SWEEP_ALLOWANCE = timedelta(minutes=15)


class PolicyRow(NamedTuple):
    """A row of `jobguard.policies`."""

    name: str
    kind: str
    settings: str
    changed_by: str | None = None
    changed_at: datetime | None = None


class WindowRow(NamedTuple):
    """A row of `jobguard.windows`."""

    policy: str
    weekday: str
    start_time: str
    end_time: str
    is_deny: bool = False


class HeldPlace(NamedTuple):
    """A place that a job has under a policy that limits how many work at once."""

    place: str
    holder_id: str
    holder: str | None
    """The job's name, if the login may look at that job."""
    is_running: bool
    """False while the place is kept for a run that Agent does not show yet."""


class StoredTimetable(NamedTuple):
    id: int
    fingerprint: str
    starts_at: datetime
    renews_at: datetime
    ends_at: datetime
    is_whole: bool

    def is_good_at(self, now: datetime) -> bool:
        """Whether a sweep has no need to write it again, if its fingerprint is right."""
        return self.is_whole and self.starts_at <= now < self.renews_at


class Server(NamedTuple):
    now: datetime
    zone: tzinfo
    name: str = ""
    login: str = ""
    sysadmin: bool = True
    has_cmdexec: bool = True
    timezone: str | None = None
    """The zone recorded at `install`. `zone` differs if that one no longer fits the server's clock."""
    operator: str | None = None
    swept: datetime | None = None
    policy_rows: tuple[PolicyRow, ...] = ()
    window_rows: tuple[WindowRow, ...] = ()
    policy_path: str | None = None
    """The folder of every job that has none of its own."""
    launcher: Launcher | None = None
    """For the jobs that the sweep attaches."""
    auto_attach: bool = False
    retention: timedelta = timedelta(days=90)
    agent_started: datetime | None = None
    sweep_gap: timedelta | None = None
    """The time between the last two sweeps."""
    sweep_allowance: timedelta = LEAST_SWEEP_ALLOWANCE
    agent_last_seen: datetime | None = None
    """When Agent last started or ended a job before it was stopped. Only a read of every job has it."""
    places: tuple[HeldPlace, ...] = ()
    timetables: Mapping[int, StoredTimetable] = {}
    """Those of the jobs that were read, by id."""


class QueueDepth(NamedTuple):
    """The open requests of an on-demand job."""

    schedule_id: int
    due: int = 0
    """Requests that a drain could act on now."""
    open: int = 0
    """Requests that are pending, running or waiting to retry."""
    due_from: datetime | None = None
    """When the first of the open requests fell due, or will."""
    far_off: int = 0
    """Open requests that are due so much later that the sweep will wake the job for them."""

    @property
    def needs_schedule(self) -> bool:
        return self.open > self.far_off


class Claimed(NamedTuple):
    """Requests that a run of the job's own steps holds."""

    run_id: int
    requests: int
    retry_seconds: int | None
    """None when this is their last attempt."""


class Enrolment(NamedTuple):
    """A job's row in `jobguard.jobs`."""

    version: int = 0
    header: bool = True
    start_step: int = 1
    on_error: str | None = None
    """`run` or `fail` if set by hand."""
    error_action: int | None = None
    """The verdict step's failure action as jobguard last set it."""
    policy_path: str | None = None
    policies: tuple[PolicyCopy, ...] = ()
    state: str = "{}"
    history_seen: int = 0
    paused_until: datetime | None = None
    pause_reason: str | None = None
    resumed: datetime | None = None
    run_once: bool = False
    incident_since: datetime | None = None
    effect_error: str | None = None
    launcher: Launcher | None = None
    proxy: str | None = None
    arrived: Literal["recreated", "new owner", "copy"] | None = None
    """How the job came to be enrolled with no `attach`, until the sweep has been over it."""
    paused_at: datetime | None = None
    named_until: datetime | None = None
    """The end of the pauses that gave the job's own name. `paused_until` is the end of them all."""
    named_reason: str | None = None
    newer_pause_until: datetime | None = None
    """The end of the pauses that were made since the last `run-once`."""
    run_once_until: datetime | None = None
    pause_ended: datetime | None = None
    """The end of the last pause that `resume` cleared."""
    sql_header: bool = False
    """Whether its header's check is `jobguard.[check]`, which reads a timetable."""
    timetable_id: int | None = None

    @property
    def checks_in_python(self) -> bool:
        return self.header and not self.sql_header

    def runs_once_at(self, start: datetime) -> bool:
        """Whether `run-once` is still good for a start."""
        return self.run_once and (self.run_once_until is None or start < self.run_once_until)


class Snapshot(NamedTuple):
    server: Server
    job: Job
    enrolment: Enrolment | None = None
    overrides: tuple[Override, ...] = ()
    history: tuple[AgentOutcome, ...] = ()
    """Outcomes that the ledger has not seen, oldest first."""
    last_outcome: AgentOutcome | None = None
    open_runs: tuple[OpenRun, ...] = ()
    queue: QueueDepth | None = None
    claimed: tuple[Claimed, ...] = ()
    waiting: tuple[tuple[str, datetime], ...] = ()
    """Each method that has open requests, and when the first fell due or will, even if the job has no queue."""
    others: tuple[Any, ...] = ()
    """The snapshots of the jobs that its last good policies ask about. Only a read of one job has them."""

    @property
    def timetable(self) -> StoredTimetable | None:
        return self.server.timetables.get(self.enrolment.timetable_id or 0) if self.enrolment else None

    def override(self, setting: Setting[Any]) -> Override | None:
        for each in self.overrides:
            if each.setting == setting:
                return each
        return None

    def as_configured(self) -> Job:
        """The job with its overrides undone, except where a person has changed the setting since."""
        job = self.job
        for override in self.overrides:
            if override.setting.read(self.job) == override.applied:
                job = override.setting.undo(job, override)
        return job
