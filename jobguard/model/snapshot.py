"""Everything that one decision needs, read at once."""

from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from jobguard.model.job import Job
from jobguard.model.run import AgentOutcome, OpenRun
from jobguard.model.settings import Override, Setting
from jobguard.model.state import PolicyCopy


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


class QueueDepth(NamedTuple):
    """The open requests of an on-demand job."""

    schedule_id: int
    due: int = 0
    """Requests that a drain could act on now."""
    open: int = 0
    """Requests that are pending, running or waiting to retry."""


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
