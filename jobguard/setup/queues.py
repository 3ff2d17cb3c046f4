"""The part of `attach` that concerns an on-demand job."""

from collections.abc import Iterator

from jobguard.engine.workload import QueuePolicy
from jobguard.model.errors import JobguardError
from jobguard.model.header import own_steps
from jobguard.model.job import Job
from jobguard.model.schedule import Schedule
from jobguard.model.snapshot import Snapshot
from jobguard.model.text import fold, suggestion
from jobguard.store import admin, agent
from jobguard.store.operations import Operation


def queue_operations(snapshot: Snapshot, policy: QueuePolicy | None) -> Iterator[Operation]:
    """Gives an enrolled job the policy's queue, or with no policy none."""
    job, before = snapshot.job, snapshot.queue
    schedule = _queue_schedule(job, policy) if policy else None
    if before and before.schedule_id != (schedule and schedule.schedule_id):
        yield agent.enable_schedule(before.schedule_id)  # Nothing would wake it again.
    if policy or before:
        yield from admin.set_queue(job.name, schedule.name if schedule else None, list(policy.method) if policy else [])


def queue_notes(job: Job, policy: QueuePolicy | None) -> Iterator[str]:
    steps = own_steps(job.steps)
    if policy is None or not steps:
        return
    if policy.drained:
        yield (
            f"Its own steps, from '{steps[0].name}' on, will run each time jobguard has processed its requests. "
            "Remove those that a workload replaces when you enforce the policy."
        )
    elif other := next((step for step in steps if step.subsystem != "TSQL"), None):
        yield f"The step '{other.name}' is not T-SQL, so it must name its job when it reads jobguard.claimed_requests."
    if policy.mode == "observe":
        yield "When the policy is first enforced, requests from before the job's last success will be marked done."


def _queue_schedule(job: Job, policy: QueuePolicy) -> Schedule:
    found = [each for each in job.schedules if policy.schedule is None or fold(each.name) == fold(policy.schedule)]
    if policy.schedule and not found:
        names = [each.name for each in job.schedules]
        raise JobguardError(f"It has no schedule '{policy.schedule}'{suggestion(policy.schedule, names) or '.'}")
    if len(found) != 1:
        raise JobguardError(
            f"It has {len(found)} schedules that fit. Give it one, or name one in the policy's `schedule`."
        )
    schedule = found[0]
    if schedule.shared:
        raise JobguardError(f"Its schedule '{schedule.name}' is shared with another job. Give it one of its own.")
    if not schedule.recurs:
        raise JobguardError(f"Its schedule '{schedule.name}' does not recur, so switching it on would start nothing.")
    if schedule.owner != job.owner:
        raise JobguardError(
            f"Its schedule '{schedule.name}' has another owner than the job's, {job.owner}. "
            "Change that with sp_update_schedule @owner_login_name."
        )
    return schedule
