"""What a policy can ask for.

Effects say what a policy wants *now*. A policy repeats `Mute` or `MoveSchedule` at every decision for
as long as it wants them, and the setting comes back at the first decision that does not.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass
class Skip:
    """Do not run the work. `until` is the aware time from which it might run again, if known."""

    reason: str
    until: datetime | None = None
    firm: bool = False
    """A firm skip holds even against `run-once`."""


@dataclass
class Mute:
    """Stop Agent's failure e-mail and pager. Failures after the first `after` of a streak are meant."""

    after: int = 0


@dataclass
class Disable:
    """Disable the job and send `disabled`. Only a person enables it again."""

    reason: str


@dataclass
class Delete:
    """Archive the job, delete it and send `deleted`. The start in hand is skipped."""

    reason: str


@dataclass
class MoveSchedule:
    """Make a schedule of the job's own begin at a naive reading of the server's clock."""

    schedule_id: int
    start: datetime


@dataclass
class SwitchSchedule:
    """Hold a schedule of the job's own on or off."""

    schedule_id: int
    enabled: bool


@dataclass
class Notify:
    """Send a notice. It is sent each time it is returned, so pair it with `Remember`."""

    kind: str
    text: str


@dataclass
class Remember:
    """Replace what the policy remembers about this job with a JSON object."""

    memory: dict[str, Any]


@dataclass
class Sleep:
    """Switch an on-demand job's schedule off, unless a request has arrived meanwhile."""


@dataclass
class Claim:
    """If this start runs, hand it a method's due requests; its outcome settles them."""

    method: str
    attempts: int
    retry_seconds: int


Effect = Skip | Mute | Disable | Delete | MoveSchedule | SwitchSchedule | Notify | Remember | Sleep | Claim
