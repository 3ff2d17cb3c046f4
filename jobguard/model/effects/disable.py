"""`Disable`."""

from dataclasses import dataclass

from jobguard.model.effects.base import Asker, Effect, Plan, Replayed, Want
from jobguard.model.settings import ENABLED


@dataclass
class Disable(Effect):
    """Disable the job and send `disabled`. Only a person enables it again."""

    reason: str

    def describe(self) -> str:
        return "disable the job"

    def merge(self, plan: Plan, by: Asker) -> None:
        notice = by.notice("disabled", f"jobguard has disabled the job: {self.reason}. Fix the cause, then enable it.")
        plan.wants[ENABLED] = Want(False, by.policy, notice)

    def replay(self, past: Replayed, policy: str) -> None:
        past.disabled_by = policy
