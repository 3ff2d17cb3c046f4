"""`Delete`."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobguard.model.changes import Action
from jobguard.model.effects.base import Asker, Effect, Plan, Replayed, Want
from jobguard.model.effects.skip import Skip
from jobguard.model.job import ON_SUCCESS, Job
from jobguard.model.settings import DELETE_LEVEL
from jobguard.model.snapshot import QueueDepth


@dataclass
class Delete(Effect):
    """Archive the job, delete it and send `deleted`. The start in hand is skipped."""

    reason: str

    def implies(self) -> Sequence[Effect]:
        return [Skip(self.reason, firm=True, lost=False)]

    def describe(self) -> str:
        return "delete the job"

    def merge(self, plan: Plan, by: Asker) -> None:
        if plan.job_goes or why_undeletable(plan.job, plan.queue):
            return
        was_told = plan.snapshot.override(DELETE_LEVEL) is not None
        text = f"jobguard has archived and deleted the job: {self.reason}. To restore it, run `jobguard undelete`."
        notice = None if was_told else by.notice("deleted", text)
        if plan.starting:
            # A job cannot safely delete itself mid-run. Agent does so as this run, a skip, ends in success.
            plan.wants[DELETE_LEVEL] = Want(ON_SUCCESS, by.policy, notice)
        else:
            plan.changes.append(Action("delete", "deleted", notice=notice))
            plan.job_goes = True

    def replay(self, past: Replayed, policy: str) -> None:
        past.deleted_by = policy


def why_undeletable(job: Job, queue: QueueDepth | None) -> str | None:
    if job.maintenance_plan:
        return "it belongs to a maintenance plan"
    return "it has open requests" if queue and queue.open else None
