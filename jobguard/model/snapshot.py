"""Everything that one decision needs, read at once."""

from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from jobguard.model.job import Job, Pair
from jobguard.model.run import AgentOutcome, OpenRun
from jobguard.model.state import PolicyCopy

EMAIL, PAGE, ENABLED, DELETE_LEVEL = "email", "page", "enabled", "delete_level"
SCHEDULE_START, SCHEDULE_ENABLED, ON_ERROR = "schedule_start", "schedule_enabled", "on_error"
DRAIN_FAILURE = "drain_failure"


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
    policy_rows: tuple[dict[str, Any], ...] = ()
    window_rows: tuple[dict[str, Any], ...] = ()


class Override(NamedTuple):
    """A setting that jobguard changed. Every setting is a pair of integers, such as level and operator."""

    setting: str
    target: int
    """The schedule's id; 0 for a setting of the job."""
    original: Pair
    applied: Pair
    operator: str | None = None
    policy: str | None = None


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

    def override(self, setting: str) -> Override | None:
        for each in self.overrides:
            if each.setting == setting:
                return each
        return None
