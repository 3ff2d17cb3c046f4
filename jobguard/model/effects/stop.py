"""`Stop`."""

from dataclasses import dataclass

from jobguard.model.changes import StopWish
from jobguard.model.effects.base import Asker, Effect, Plan, Replayed
from jobguard.model.times import show


@dataclass
class Stop(Effect):
    """Have the sweep stop the run in hand, and send `stopped`. With `failure`, the run adds to the streak."""

    while_running = True

    reason: str
    failure: bool = False

    def describe(self) -> str:
        return f"stop the run ({self.reason})"

    def merge(self, plan: Plan, by: Asker) -> None:
        since = plan.job.running_since
        if since and not plan.starting:
            started = show(since, plan.snapshot.server.zone)
            notice = by.notice("stopped", f"The run that started at {started} is being stopped: {self.reason}.")
            plan.stops.append(StopWish(since, by.policy, f"asked to stop: {self.reason}", self.failure, notice))

    def replay(self, past: Replayed, policy: str) -> None:
        past.stop_is_failure = bool(past.stop_is_failure) or self.failure
