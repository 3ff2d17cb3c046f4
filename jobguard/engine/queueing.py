"""The part of a decision that concerns a job with a queue."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from jobguard.engine.facts import moment
from jobguard.engine.opinions import Selected
from jobguard.engine.workload import QueuePolicy
from jobguard.model.changes import Action, Change, Reroute
from jobguard.model.header import DRAIN, own_steps
from jobguard.model.job import QUIT_FAILURE, Job, Route
from jobguard.model.run import Run
from jobguard.model.snapshot import QueueDepth, Snapshot
from jobguard.model.state import State

REATTACH = "Run `jobguard attach` on the job again."
STRANDED_AFTER = timedelta(minutes=15)
"""A job is often disabled, or a method on its way to another job, for a few minutes."""
_NO_POLICY = (
    "Requests are waiting, but no on_demand policy selects the job, so it runs on its schedule and they stay open. "
    "Put the policy back in force, or stop submitting."
)


def once_settled(snapshot: Snapshot, finished: Sequence[Run]) -> QueueDepth | None:
    """The queue as it will be when the finished runs have settled the requests that they claimed."""
    queue = snapshot.queue
    for claimed in snapshot.claimed:
        run = next((run for run in finished if run.run_id == claimed.run_id), None)
        if queue is None or run is None:
            continue
        if run.result == "guard_error":
            queue = queue._replace(due=queue.due + claimed.requests)
        elif run.result == "succeeded" or claimed.retry_seconds is None:
            queue = queue._replace(open=queue.open - claimed.requests)
        elif run.ended + timedelta(seconds=claimed.retry_seconds) <= snapshot.server.now:
            queue = queue._replace(due=queue.due + claimed.requests)
    return queue


def is_on_demand(policies: Sequence[Selected]) -> bool:
    return any(each.enforced and isinstance(each.policy, QueuePolicy) for each in policies)


def polls(policies: Sequence[Selected]) -> bool:
    """Whether no on-demand policy is enforced. A policy that cannot be loaded might be one."""
    return not is_on_demand(policies) and all(each.policy or not each.enforced for each in policies)


def why_stranded(
    snapshot: Snapshot, queue: QueueDepth | None, policies: Sequence[Selected], due_by: datetime
) -> Iterator[str]:
    """Why nothing will run the job's open requests. Some causes count only for those that were due by a time."""
    if queue and queue.open and polls(policies) and not _has_queue_policy(policies):
        yield _NO_POLICY
    overdue = sorted({method for method, due_from in snapshot.waiting if due_from <= due_by})
    policy = next((each.policy for each in policies if each.enforced and isinstance(each.policy, QueuePolicy)), None)
    if not overdue or (queue and policy is None):
        return
    known = {name.lower() for name in policy.method} if policy and queue else set()
    for method in overdue:
        if method.lower() not in known:
            yield (
                f"Requests for '{method}' are waiting, but the job no longer has that method. Give it to this job or "
                "another and run `jobguard attach`, or `jobguard cancel` them."
            )
    job, server = snapshot.job, snapshot.server
    if queue and not job.enabled:
        yield "Requests are waiting, but the job is disabled. Enable it, or use `jobguard pause` to hold it back."
    elif queue and not any(
        (each.enabled or each.schedule_id == queue.schedule_id) and each.next_start(server.now, server.zone)
        for each in job.schedules
    ):
        yield f"Requests are waiting, but the job's schedule has ended or is gone. Give it one. {REATTACH}"


def misfit(selected: Selected, snapshot: Snapshot) -> str | None:
    """Why the steps that `attach` wrote cannot do an on-demand policy's work, if they cannot."""
    policy, has_drain = selected.policy, snapshot.job.step(DRAIN) is not None
    if not isinstance(policy, QueuePolicy) or snapshot.queue is None or policy.drained == has_drain:
        return None
    if policy.drained:
        return f"its workloads need the step '{DRAIN}', which the job lacks"
    return f"it has run = 'steps', but the job has the step '{DRAIN}'"


def with_misfits(policies: Sequence[Selected], snapshot: Snapshot) -> list[Selected]:
    """Each that does not fit the job's steps has that as its fault."""
    return [each._replace(fault=f"{why}. {REATTACH}") if (why := misfit(each, snapshot)) else each for each in policies]


def follow_polling(
    state: State, snapshot: Snapshot, finished: Sequence[Run], policies: Sequence[Selected]
) -> datetime | None:
    """Keep track of what an observed job's polling has served. As its policy is first enforced, returns until when.

    A job that has run on demand before may have steps that no longer poll, so nothing counts as served by those.
    """
    if snapshot.queue is None:
        return None
    starts = [run.started.timestamp() for run in finished if run.result == "succeeded"]
    if state.queue_mode == "observed" and starts and own_steps(snapshot.job.steps):
        state.served_before = starts[-1]
    if is_on_demand(policies):
        served_before, state.served_before, state.queue_mode = state.served_before, None, "on demand"
        return moment(served_before)
    if polls(policies) and state.queue_mode != "observed":
        state.queue_mode = "observed" if state.queue_mode is None and _has_queue_policy(policies) else "polling"
    return None


def _has_queue_policy(policies: Sequence[Selected]) -> bool:
    return any(isinstance(each.policy, QueuePolicy) for each in policies)


def changes(job: Job, queue: QueueDepth | None, policies: Sequence[Selected]) -> Iterator[Change]:
    if queue is None:
        return
    # The schedule is on whenever a request needs it, and whenever no policy would switch it on again.
    schedule = job.schedule(queue.schedule_id)
    if schedule and not schedule.enabled and (queue.needs_schedule or polls(policies)):
        yield Action("wake", "woke")


def route_changes(job: Job, queue: QueueDepth | None, policies: Sequence[Selected]) -> Iterator[Change]:
    """While the job polls, its own steps follow the drain step even if that fails, as it does with Python gone."""
    drain = job.step(DRAIN)
    if queue is None or drain is None or drain.target(drain.on_success) is None:
        return
    if polls(policies) and drain.on_fail.action == QUIT_FAILURE:
        yield Reroute(DRAIN, drain.on_fail, drain.on_success)
    elif is_on_demand(policies) and drain.on_fail == drain.on_success:
        yield Reroute(DRAIN, drain.on_fail, Route(QUIT_FAILURE))
