"""What a policy may know."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Generic, NamedTuple, Protocol

from typing_extensions import TypeVar

from jobguard.model.effects.skip import Skip
from jobguard.model.job import Job
from jobguard.model.run import Run
from jobguard.model.snapshot import QueueDepth
from jobguard.model.state import State
from jobguard.model.times import SECOND, show

Gathered = TypeVar("Gathered", default=Any)
_LEAST_FOR_USUAL = 3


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
    last_success_began: datetime | None = None
    last_work: Run | None = None
    """The latest run that got past the header, however it ended."""
    success_lengths: Sequence[int] = ()
    """How many seconds the last ten successful runs took."""

    @classmethod
    def of(cls, state: State) -> "Record":
        success = moment(state.last_success)
        began = moment(state.success_began) or success
        return cls(
            state.streak,
            state.streak_id,
            success,
            tuple(state.failures),
            began,
            _last_work(state),
            tuple(state.lengths),
        )

    @property
    def last_failure(self) -> datetime | None:
        return moment(self.failure_times[-1]) if self.failure_times else None


class Standing(NamedTuple):
    """How another job stands."""

    job: Job
    record: Record


class Starts(NamedTuple):
    """The first and the latest of some starts that did no work."""

    first: datetime
    last: datetime


@dataclass
class Facts(Generic[Gathered]):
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
    gathered: Gathered
    """What this policy's `gather` returned. Annotate the facts as `Facts[bool]`, say, to give it a type."""
    running_since: datetime | None = None
    """When the run in hand began, for a policy that `watches_runs`. None in a check, and for an idle job."""
    paused_until: datetime | None = None
    """When the job's latest pause ends, or ended."""
    protected: bool = False
    """True if a `protect` policy selects the job, and this policy does not give the job's exact name."""
    standby: bool = False
    """True while the job's work is another server's, as on a secondary replica."""
    active_since: datetime | None = None
    """When that was last seen to end."""
    lost: Starts | None = None
    """For a policy that `makes_up_starts`: the starts that have been lost since the job last worked."""
    deferred: Starts | None = None
    """Likewise, the starts that this policy has deferred."""
    others: Mapping[str, Standing] = field(default_factory=dict)
    """The jobs that `other_jobs` names."""
    holders: Sequence[str] = ()
    """The other jobs that have one of this policy's places."""
    skip_by_hours: Callable[[datetime], Skip | None] = field(default=lambda start: None, repr=False)
    """What the job's enforced windows say to a start."""

    @property
    def usual_length(self) -> timedelta | None:
        """The median of the last ten successful runs; None with fewer than three."""
        lengths = sorted(self.record.success_lengths)
        if len(lengths) < _LEAST_FOR_USUAL:
            return None
        return timedelta(seconds=(lengths[len(lengths) // 2] + lengths[(len(lengths) - 1) // 2]) / 2)

    def first_open(self, earliest: datetime, latest: datetime) -> datetime | None:
        """The first time in a period at which the job's enforced windows all allow a start."""
        return self._first_allowed(lambda at: at, earliest, latest)

    def first_due(self, earliest: datetime, latest: datetime) -> datetime | None:
        """The first start in a period that its schedules call for and its windows allow, even if it is disabled."""
        return self._first_allowed(lambda at: self.job.next_start(at, self.zone), earliest, latest)

    def _first_allowed(
        self, first_from: Callable[[datetime], datetime | None], earliest: datetime, latest: datetime
    ) -> datetime | None:
        while (start := first_from(earliest)) and start <= latest:
            skip = self.skip_by_hours(start)
            if skip is None:
                return start
            earliest = max(skip.end, start + SECOND)
            if earliest > latest:
                break
        return None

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


def _last_work(state: State) -> Run | None:
    """A state from version 1 has only the ends of runs."""
    if state.last_work:
        started, ended, result = state.last_work
        return Run(datetime.fromtimestamp(started, UTC), datetime.fromtimestamp(ended, UTC), result)
    ended = moment(state.failures[-1] if state.streak and state.failures else state.last_success)
    return Run(ended, ended, "failed" if state.streak else "succeeded") if ended else None
