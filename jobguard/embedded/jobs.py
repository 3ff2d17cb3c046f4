"""Creates and attaches jobs through Agent's own procedures, for scenarios and tests."""

from collections.abc import Iterable, Mapping

from jobguard.config.selector import Selector
from jobguard.engine.opinions import queue_policy
from jobguard.model.errors import JobguardError
from jobguard.model.job import ON_FAILURE, Job
from jobguard.runtime.guard import Guard
from jobguard.setup import attach
from jobguard.store.backend import Backend
from jobguard.store.store import Store

FALLBACK_OPERATOR = "DBA team"


def prepare(guard: Guard, timezone: str) -> None:
    """Refuse faulty policies, and create the operators that notices will go to."""
    library = guard.library(guard.store.snapshots()[0])
    if problems := library.problems():
        raise JobguardError("\n".join(problems))
    for name in (FALLBACK_OPERATOR, *(policy.notify for _, policy in library.policies())):
        _ensure_operator(guard.store.backend, name)
    guard.store.backend.call("jobguard.configure", timezone=timezone, operator=FALLBACK_OPERATOR)


def add_job(store: Store, name: str, category: str | None, operator: str | None, **settings: object) -> Job:
    """A job with no steps, which e-mails its operator on failure."""
    backend = store.backend
    _ensure_operator(backend, operator)
    if category and not backend.query("SELECT name FROM syscategories WHERE name = ?", category):
        backend.call("dbo.sp_add_category", name=category)
    if operator:
        settings = {"notify_level_email": ON_FAILURE, "notify_email_operator_name": operator} | settings
    backend.call("dbo.sp_add_job", job_name=name, category_name=category, **settings)
    backend.call("dbo.sp_add_jobserver", job_name=name)
    return store.snapshot(name).job


def add_work(guard: Guard, job: Job) -> None:
    """Give a job one step of work, unless a drain will be its work."""
    selection = guard.library(guard.store.snapshot(job_id=job.job_id).server).select(job)
    policy = queue_policy(selection)
    if not (policy and policy.drained and policy.mode == "enforce"):
        guard.store.backend.call("dbo.sp_add_jobstep", job_name=job.name, step_name="work", command="SELECT 1;")


def add_schedule(store: Store, job: str, name: str, columns: Mapping[str, int]) -> int:
    store.backend.call("dbo.sp_add_jobschedule", job_name=job, name=name, **columns)
    return max(each.schedule_id for each in store.snapshot(job).job.schedules)


def attach_jobs(guard: Guard, names: Iterable[str], options: attach.Options) -> None:
    wanted = set(names)
    for plan in attach.plan(guard, Selector.of(wanted), options):
        if plan.job in wanted and plan.call is None:
            raise JobguardError(f"The job '{plan.job}' cannot be attached. {plan.notes[0]}")
        if plan.job in wanted and plan.call:
            guard.store.backend.call(plan.call.procedure, **plan.call.arguments)


def _ensure_operator(backend: Backend, name: str | None) -> None:
    if name and not backend.query("SELECT name FROM sysoperators WHERE name = ?", name):
        backend.call("dbo.sp_add_operator", name=name, email_address="dba@example.com")
