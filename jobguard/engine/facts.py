"""What a policy may know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple, Protocol

from jobguard.model.job import Job
from jobguard.model.run import Run
from jobguard.model.snapshot import QueueDepth
from jobguard.model.state import State
from jobguard.model.times import show


class Record(NamedTuple):
    """How a job's work has gone. Skips, guard errors and cancelled runs are not work."""

    streak: int
    """Failures since the last success."""
    streak_id: int
    """Changes whenever the streak is reset."""
    last_success: datetime | None
    """When the last successful work ended."""
    failure_times: Sequence[float]
    """When at least the last 100 failures ended, in Unix seconds, oldest first."""

    @classmethod
    def of(cls, state: State) -> "Record":
        return cls(state.streak, state.streak_id, moment(state.last_success), tuple(state.failures))

    @property
    def last_failure(self) -> datetime | None:
        return moment(self.failure_times[-1]) if self.failure_times else None


@dataclass
class Facts:
    """Everything a policy decides from. Times are in UTC, so adding a duration is elapsed time."""

    job: Job
    """The job as its owner set it up, with jobguard's overrides undone."""
    now: datetime
    """The run's start time in a check; the present in a sweep."""
    zone: tzinfo
    """The server's time zone."""
    starting: bool
    """True in a check, false in a sweep, where a skip has no effect."""
    has_header: bool
    """False for a job that only the sweep looks after."""
    run_once: bool
    """Whether the next start will get past every skip that is not firm."""
    record: Record
    finished: Sequence[Run]
    """The runs that ended since the last decision, oldest first."""
    resumed: datetime | None
    """When somebody last ran `resume` on the job."""
    queue: QueueDepth | None
    """None unless the job was attached with an on-demand policy."""
    since: datetime
    """When this policy, with these settings, first selected the job."""
    memory: Mapping[str, Any]
    """What this policy last gave to `Remember` for this job."""
    gathered: Any
    """What this policy's `gather` returned."""

    @property
    def local(self) -> datetime:
        """`now` on the server's clock."""
        return self.now.astimezone(self.zone)

    def show(self, when: datetime) -> str:
        """A time on the server's clock, for a reason or a notice."""
        return show(when, self.zone)


class Outside(Protocol):
    """The server, for `Policy.gather`. Equal questions are asked once per check or sweep."""

    def query(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        """The rows of a query with `?` placeholders, run as the check's login."""

    def record(self, job_name: str) -> Record:
        """How another job's work has gone, whether or not it is attached."""

    def is_primary(self, database: str) -> bool:
        """Whether this server is the primary replica of a database. An unknown database raises."""


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
