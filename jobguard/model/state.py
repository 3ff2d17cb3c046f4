"""What jobguard remembers about a job between decisions. Stored as JSON, with times as Unix seconds."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from jobguard.model.errors import JobguardError

FAILURES_KEPT, LENGTHS_KEPT = 100, 10
LOST = "*"


def _to_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    renamed = {"problems": "check_faults", "sweep_problems": "sweep_faults", "waived": "let_past"}
    return {renamed.get(key, key): value for key, value in stored.items()}


_MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {2: _to_version_2}
"""A new key needs only a default. Any other change needs a migration, under the next number."""
_VERSION = max(_MIGRATIONS)


@dataclass
class State:
    streak: int = 0
    streak_id: int = 0
    """Changes whenever the streak is reset."""
    last_success: float | None = None
    failures: list[float] = field(default_factory=list)
    """When the latest failures ended, oldest first."""
    success_began: float | None = None
    lengths: list[int] = field(default_factory=list)
    """How many seconds the latest successful runs took."""
    last_work: list[Any] | None = None
    """The start, the end and the result of the latest run that got past the header."""
    last_start: float | None = None
    lost: dict[str, list[float]] = field(default_factory=dict)
    """The first and last start since the last work: of those `LOST`, and of those that each policy deferred."""
    standby: bool | None = None
    active_since: float | None = None
    """When the server was first seen to stand by no longer."""
    start_asked: float | None = None
    """When the sweep meant to start the job, until a start is seen."""
    start_reason: str | None = None
    last_made_start: float | None = None
    """When the sweep asked for the latest start that has been seen."""
    told_starved: bool | None = None
    remarks: list[str] = field(default_factory=list)
    observed_in_run: list[Any] | None = None
    """The start of the run in hand, and then what observing policies would have done to it."""
    last_outcome: list[int] | None = None
    """The date and time last seen in `sysjobservers`."""
    read_early: list[int] | None = None
    """A run counted from `sysjobservers` before its history row could be seen."""
    read_last: list[int] | None = None
    """The last run counted from history, which `sysjobservers` may not show yet."""
    silenced_until: float | None = None
    """When alerts were last seen switched off by jobguard."""
    muted_from: int | None = None
    """The streak from which a failure is meant to go unalerted."""
    memory: dict[str, dict[str, Any]] = field(default_factory=dict)
    check_faults: list[str] = field(default_factory=list)
    """Faults that the latest check found, and that a notice has told of."""
    sweep_faults: list[str] = field(default_factory=list)
    """The same for the latest sweep, which may be able to read other files than a check can."""
    told: dict[str, float] = field(default_factory=dict)
    """When each of those faults was last told."""
    header_fault: str | None = None
    """What was wrong with the header at the latest decision."""
    unguarded_since: float | None = None
    """Since when the job has been waiting for the sweep to put its guard right."""
    told_unguarded: bool | None = None
    told_bypassed: float | None = None
    """The start of the latest run that `bypassed` told of, while that run lasts or the header is at fault."""
    welcomed: str | None = None
    """The id of the recreated or copied job that `attached` has told of."""
    let_past: list[str] | None = None
    """The skips that `run-once` let the latest start past; None if it was an ordinary start."""
    observed: str | None = None
    next_work: str | None = None
    """For the views, if the job has a timetable. It is in UTC, as T-SQL reads it."""
    resumed: float | None = None
    """The time of the latest `resume` that a decision has seen."""
    queue_mode: Literal["observed", "on demand", "polling"] | None = None
    """For a job with a queue. It is `observed` until its policy is first enforced, and `polling` if that ends."""
    served_before: float | None = None
    """While the queue is `observed`: when the job's last successful run began."""

    @classmethod
    def read(cls, text: str) -> "State":
        stored = json.loads(text)
        version = stored.pop("version", 1)
        for number in range(version + 1, _VERSION + 1):
            stored = _MIGRATIONS[number](stored)
        if version > _VERSION or not stored.keys() <= cls.__annotations__.keys():
            raise JobguardError("A newer jobguard wrote the job's state. Run `jobguard install` from that one.")
        return cls(**stored)

    def text(self) -> str:
        kept = {name: value for name, value in vars(self).items() if value not in (None, [], {})}
        return json.dumps(kept | {"version": _VERSION})


class PolicyCopy(NamedTuple):
    """The last good form of a policy that selects a job."""

    name: str
    source: str
    definition: dict[str, Any]
    since: float | None
    """When the policy, in this form, first selected the job."""
    forbids: bool = False
    """Whether it made `on_error` fail, for the day that its plugin cannot be asked."""
    protects: bool = False
    """Whether it is enforced, and keeps off the pauses that do not give the job's name."""
    others: tuple[str, ...] = ()
    """The jobs that it asks about, which a check reads along with its own."""
