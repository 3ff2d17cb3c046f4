"""Which jobs that are not attached ought to be."""

import re

from jobguard.config.selector import Selector
from jobguard.engine.opinions import Selection
from jobguard.model.job import Job
from jobguard.model.snapshot import Snapshot
from jobguard.model.text import fold
from jobguard.runtime.guard import Guard

_MANAGED = {
    "a replication job": r"repl-.*|.* (distribution|snapshot|logreader|merge|queuereader)",
    "a change data capture job": r"cdc\..*_(capture|cleanup) .*",
    "a log shipping job": r"log shipping",
}


def missing_guard(guard: Guard, snapshot: Snapshot) -> Selection | None:
    """The policies of a job that an enforced one selects, and that `attach` would attach but has not."""
    if snapshot.enrolment or snapshot.job.is_jobguards:
        return None
    selection = guard.select(snapshot)
    if not any(each.enforced for each in selection.policies):
        return None
    return selection if is_named(snapshot.job, selection) or not managed_as(snapshot.job) else None


def is_named(job: Job, selection: Selection) -> bool:
    """Whether one of its policies gives the job's own name."""
    selectors = (Selector.read(each.copy.definition) for each in selection.policies)
    return any(selector and selector.names(job) for selector in selectors)


def managed_as(job: Job) -> str | None:
    """What owns a job that SQL Server rewrites or inspects by itself."""
    if job.multi_server:
        return "a multi-server job"
    signs = [job.category, *(f"{job.name} {step.subsystem}" for step in job.steps)]
    found = [kind for kind, pattern in _MANAGED.items() if any(re.fullmatch(pattern, fold(sign)) for sign in signs)]
    return found[-1] if found else None
