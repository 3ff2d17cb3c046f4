"""What a policy can ask for.

Effects say what a policy wants *now*. A policy repeats `Mute` or `MoveSchedule` at every decision for
as long as it wants them, and the setting comes back at the first decision that does not.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


class _Value:
    """Written once, because generating these for each class would cost every check two milliseconds."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


@dataclass(eq=False, repr=False)
class Skip(_Value):
    """Do not run the work. `until` is the aware time from which it might run again, if known."""

    reason: str
    until: datetime | None = None
    firm: bool = False
    """A firm skip holds even against `run-once`."""


@dataclass(eq=False, repr=False)
class Mute(_Value):
    """Stop Agent's failure e-mail and pager. Failures after the first `after` of a streak are meant."""

    after: int = 0


@dataclass(eq=False, repr=False)
class Disable(_Value):
    """Disable the job and send `disabled`. Only a person enables it again."""

    reason: str


@dataclass(eq=False, repr=False)
class Delete(_Value):
    """Archive the job, delete it and send `deleted`. The start in hand is skipped."""

    reason: str


@dataclass(eq=False, repr=False)
class MoveSchedule(_Value):
    """Make a schedule of the job's own begin at a naive reading of the server's clock."""

    schedule_id: int
    start: datetime


@dataclass(eq=False, repr=False)
class SwitchSchedule(_Value):
    """Hold a schedule of the job's own on or off."""

    schedule_id: int
    enabled: bool


@dataclass(eq=False, repr=False)
class Notify(_Value):
    """Send a notice. It is sent each time it is returned, so pair it with `Remember`."""

    kind: str
    text: str


@dataclass(eq=False, repr=False)
class Remember(_Value):
    """Replace what the policy remembers about this job with a JSON object."""

    memory: dict[str, Any]


@dataclass(eq=False, repr=False)
class Sleep(_Value):
    """Switch an on-demand job's schedule off, unless a request has arrived meanwhile."""


@dataclass(eq=False, repr=False)
class Claim(_Value):
    """If this start runs, hand it a method's due requests; its outcome settles them."""

    method: str
    attempts: int
    retry_seconds: int


Effect = Skip | Mute | Disable | Delete | MoveSchedule | SwitchSchedule | Notify | Remember | Sleep | Claim
