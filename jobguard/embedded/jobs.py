"""Creates and attaches jobs through Agent's own procedures, for scenarios and tests."""

from collections.abc import Iterable, Mapping

from jobguard.config.selector import Selector
from jobguard.engine.opinions import queue_policy
from jobguard.model.errors import JobguardError
from jobguard.model.job import ON_FAILURE, Job
from jobguard.model.launcher import Launcher
from jobguard.runtime.guard import Guard
from jobguard.setup import attach
from jobguard.store import admin, agent
from jobguard.store.store import Store

FALLBACK_OPERATOR = "DBA team"
_ADDRESS = "dba@example.com"


def prepare(guard: Guard, timezone: str) -> None:
    """Refuse faulty policies, and create the operators that notices will go to."""
    library = guard.library(guard.store.snapshots()[0])
    if problems := library.problems():
        raise JobguardError("\n".join(problems))
    names = dict.fromkeys([FALLBACK_OPERATOR, *(policy.notify for _, policy in library.policies())])
    operators = [agent.add_operator(name, _ADDRESS) for name in names if name]
    guard.store.run(
        [*operators, *admin.configure(timezone, FALLBACK_OPERATOR), admin.remember_first("launcher", Launcher().text())]
    )


def add_job(store: Store, name: str, category: str | None, operator: str | None, **settings: object) -> Job:
    """A job with no steps, which e-mails its operator on failure."""
    operations = [agent.add_category(category)] if category else []
    if operator:
        operations.append(agent.add_operator(operator, _ADDRESS))
        settings = {"notify_level_email": ON_FAILURE, "notify_email_operator_name": operator} | settings
    store.run([*operations, agent.add_job(name, category_name=category, **settings), agent.target_this_server(name)])
    return store.snapshot(name).job


def add_work(guard: Guard, job: Job) -> None:
    """Give a job one step of work, unless a drain will be its work."""
    selection = guard.library(guard.store.snapshot(job_id=job.job_id).server).select(job)
    policy = queue_policy(selection)
    if not (policy and policy.drained and policy.mode == "enforce"):
        guard.store.run([agent.add_step(job.name, "work", command="SELECT 1;")])


def add_schedule(store: Store, job: str, name: str, columns: Mapping[str, int]) -> int:
    store.run([agent.add_schedule(job, name=name, **columns)])
    return max(each.schedule_id for each in store.snapshot(job).job.schedules)


def attach_jobs(guard: Guard, names: Iterable[str], options: attach.Options) -> None:
    wanted = set(names)
    for plan in attach.plan(guard, Selector.of(wanted), options):
        if plan.job not in wanted:
            continue
        if not plan.operations:
            raise JobguardError(f"The job '{plan.job}' cannot be attached. {plan.notes[0]}")
        guard.store.run([*attach.timetables_of([plan]), *plan.operations])
