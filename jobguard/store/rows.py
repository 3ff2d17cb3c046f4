"""What the `Store` reads besides snapshots."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple


class Waiting(NamedTuple):
    """A notice that has not been delivered."""

    id: int
    job_id: str
    job_name: str
    kind: str
    body: str
    notifier: str | None
    last_error: str | None


class Committed(NamedTuple):
    job_id: str
    conflict: bool
    errors: str | None = None
    refused: bool = False
    """True if the errors are those of the commit itself, and not of its changes."""


class SuccessorRow(NamedTuple):
    """A job's id, and what it stands to take over."""

    job_id: str
    same_owner: bool
    header: bool
    start_step: int
    policy_path: str | None
    launcher: str | None
    paused_until: datetime | None
    pause_reason: str | None
    named_until: datetime | None
    named_reason: str | None
    sql_header: bool | None
    on_error: str | None
    proxy: str | None
    policies: str
    overrides: int


class LedgerRun(NamedTuple):
    """A row of the view `jobguard.history`."""

    job_id: str
    job: str
    run_id: int
    started_at: datetime
    ended_at: datetime | None
    result: str
    policy: str | None
    reason: str | None
    observed: str | None
    skip_until: datetime | None


class LoggedAction(NamedTuple):
    """Something that a person did to a job."""

    job_id: str
    job_name: str
    action: str
    reason: str | None
    paused_until: datetime | None
    done_by: str
    done_at: datetime


class RunFilter(NamedTuple):
    job_ids: Sequence[str] | None = None
    since: datetime | None = None
    results: Sequence[str] = ()
    observed: bool = False
    """Only runs that an observing policy would have changed."""


class SlicedRuns(NamedTuple):
    """A job's runs with one result in one slice of time. Times are seconds from the start of the timeline."""

    job_id: str
    result: str
    policy: str | None
    runs: int
    began: int
    ended: int
    held_until: int | None
    reason: str | None
    observed: str | None


class ObservedRuns(NamedTuple):
    job_id: str
    observed: str
    times: int


class Archive(NamedTuple):
    """A deleted job. Its parts are JSON arrays of rows under Agent's own column names."""

    job_name: str
    owner: str | None
    owner_was_sysadmin: bool
    job: str
    steps: str | None
    schedules: str | None
    alerts: str | None


class AgentObject(NamedTuple):
    """An operator, a category, a schedule, or an alert that starts no job."""

    kind: Literal["operator", "category", "schedule", "alert"]
    name: str
    id: int


class Operator(NamedTuple):
    name: str
    reachable: bool


class Backlog(NamedTuple):
    """The notices that wait for one operator or notifier."""

    recipient: str | None
    notifier: str | None
    notices: int
    last_error: str | None


class Scalar(NamedTuple):
    answer: int | None


class JobName(NamedTuple):
    name: str
