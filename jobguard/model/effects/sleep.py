"""`Sleep`."""

from dataclasses import dataclass

from jobguard.model.changes import Action
from jobguard.model.effects.base import Asker, Effect, Plan


@dataclass
class Sleep(Effect):
    """Switch an on-demand job's schedule off, unless a request has arrived meanwhile."""

    def describe(self) -> str:
        return "switch the schedule off"

    def merge(self, plan: Plan, by: Asker) -> None:
        schedule = plan.job.schedule(plan.queue.schedule_id) if plan.queue else None
        action = Action("sleep", "switched its schedule off")
        if schedule and schedule.enabled and not plan.job_goes and action not in plan.changes:
            plan.changes.append(action)
