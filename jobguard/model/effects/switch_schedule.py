"""`SwitchSchedule`."""

from dataclasses import dataclass

from jobguard.model.effects.base import Asker, Effect, Plan, Want
from jobguard.model.settings import ScheduleEnabled


@dataclass
class SwitchSchedule(Effect):
    """Hold a schedule of the job's own on or off."""

    schedule_id: int
    enabled: bool

    def describe(self) -> str:
        return "switch a schedule"

    def merge(self, plan: Plan, by: Asker) -> None:
        if plan.may_override(self.schedule_id):
            plan.wants[ScheduleEnabled(self.schedule_id)] = Want(self.enabled, by.policy)
