"""What every effect can be asked, and what it is merged into."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

from jobguard.model.changes import Change, ClaimTerms, Notice, Place, StartWish, StopWish
from jobguard.model.job import Job
from jobguard.model.settings import Setting
from jobguard.model.snapshot import QueueDepth, Snapshot


class Asker(NamedTuple):
    """The policy that asked for an effect."""

    policy: str
    notify: str | None = None
    place: str = ""
    """The name of its places, if it limits how many jobs work at once."""

    def notice(self, kind: str, text: str) -> Notice:
        return Notice(kind, f"{text} (Policy '{self.policy}'.)", self.notify)


class Want(NamedTuple):
    """The value that a policy wants a setting to have."""

    value: Any
    policy: str
    notice: Notice | None = None


@dataclass
class Plan:
    """What the effects of a job's enforced policies come to together."""

    snapshot: Snapshot
    job: Job
    """As its owner set it up."""
    queue: QueueDepth | None
    asked: Sequence["Effect"]
    starting: bool
    runs: bool
    """Whether this is a start that will do its work."""
    held: bool
    """Whether the job's next start is certain to be skipped."""
    guard_is_broken: bool = False

    wants: dict[Setting[Any], Want] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    claims: list[ClaimTerms] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    starts: list[StartWish] = field(default_factory=list)
    stops: list[StopWish] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    muted_from: int | None = None
    job_goes: bool = False
    """True if a change deletes the job, so that its settings no longer matter."""

    def may_override(self, schedule_id: int) -> bool:
        """Only a schedule that is the job's alone, that its owner may change, and that no queue switches."""
        schedule = self.job.schedule(schedule_id)
        if schedule is None or schedule.shared or (self.queue and self.queue.schedule_id == schedule_id):
            return False
        return bool(self.job.owner_is_sysadmin) or schedule.owner == self.job.owner


class Replayed:
    """What policies would have done to a job, up to one of its past starts."""

    def __init__(self) -> None:
        self.notices: Counter[str] = Counter()
        self.muted = False
        self.disabled_by: str | None = None
        self.deleted_by: str | None = None
        self.is_started = False
        self.stop_is_failure: bool | None = None
        """None unless the run in hand is stopped."""


@dataclass
class Effect:
    """The base of all that a policy's `decide` can yield."""

    while_running: ClassVar[bool] = False
    """Whether it has any effect on a job that is running."""

    def is_valid(self) -> bool:
        """A plugin can put anything in a field."""
        return all(isinstance(getattr(self, each.name), each.type) for each in fields(self))  # type: ignore[arg-type]

    def implies(self) -> Sequence["Effect"]:
        return ()

    def describe(self) -> str | None:
        """A verb phrase; None if a person has no need to see it."""
        return None

    def merge(self, plan: Plan, by: Asker) -> None:
        """Add what an enforced policy asks for to the plan."""

    def observe(self, plan: Plan, by: Asker) -> None:
        """Add what an observing policy needs in order to tell what it would do."""

    def replay(self, past: Replayed, policy: str) -> None:
        """Note what it would have done at a past start."""
