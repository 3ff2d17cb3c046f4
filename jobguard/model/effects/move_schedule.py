"""`MoveSchedule`."""

from dataclasses import dataclass
from datetime import datetime

from jobguard.model.effects.base import Asker, Effect, Plan, Want
from jobguard.model.effects.disable import Disable
from jobguard.model.settings import FirstStart, ScheduleStart
from jobguard.model.times import to_msdb


@dataclass
class MoveSchedule(Effect):
    """Make a schedule of the job's own begin at a naive reading of the server's clock."""

    schedule_id: int
    start: datetime

    def is_valid(self) -> bool:
        return super().is_valid() and self.start.utcoffset() is None

    def describe(self) -> str:
        return "move a schedule"

    def merge(self, plan: Plan, by: Asker) -> None:
        """Of several moves, the earliest start stands."""
        # A moved schedule is put back by the first start after the move, so it needs that start to happen.
        will_start = plan.job.enabled and not any(isinstance(each, Disable) for each in plan.asked)
        if not (plan.held and will_start and plan.may_override(self.schedule_id)):
            return
        setting, start = ScheduleStart(self.schedule_id), FirstStart(*to_msdb(self.start))
        if setting not in plan.wants or start < plan.wants[setting].value:
            plan.wants[setting] = Want(start, by.policy)
