"""`Start`."""

from dataclasses import dataclass
from datetime import datetime

from jobguard.model.changes import StartWish
from jobguard.model.effects.base import Asker, Effect, Plan, Replayed


@dataclass
class Start(Effect):
    """Have the sweep start the job, if it is idle and enabled and a check would let it run.

    `since` is the aware time from which it has been waiting. A sweep starts those first that have waited longest.
    """

    reason: str
    since: datetime | None = None

    def is_valid(self) -> bool:
        return super().is_valid() and (self.since is None or self.since.utcoffset() is not None)

    def describe(self) -> str:
        return f"start the job ({self.reason})"

    def merge(self, plan: Plan, by: Asker) -> None:
        reason = f"started by the sweep for policy '{by.policy}': {self.reason}"
        plan.starts.append(StartWish(reason, self.since or plan.snapshot.server.now))

    def replay(self, past: Replayed, policy: str) -> None:
        past.is_started = True
