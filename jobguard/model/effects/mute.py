"""`Mute`."""

from dataclasses import dataclass

from jobguard.model.effects.base import Asker, Effect, Plan, Replayed, Want
from jobguard.model.job import NEVER, ON_FAILURE, ON_SUCCESS, Alert
from jobguard.model.settings import EMAIL, PAGE


@dataclass
class Mute(Effect):
    """Stop Agent's failure e-mail and pager. Failures after the first `after` of a streak are meant."""

    after: int = 0

    def describe(self) -> str:
        return "mute alerts"

    def merge(self, plan: Plan, by: Asker) -> None:
        if plan.guard_is_broken:  # The verdict step would only lift the mute again.
            return
        plan.muted_from = self.after if plan.muted_from is None else min(self.after, plan.muted_from)
        for setting in (EMAIL, PAGE):
            alert = setting.read(plan.job)
            if alert.level & ON_FAILURE:
                quiet = Alert(ON_SUCCESS, alert.operator_id) if alert.level & ON_SUCCESS else Alert(NEVER)
                plan.wants[setting] = Want(quiet, by.policy)

    def replay(self, past: Replayed, policy: str) -> None:
        past.muted = True
