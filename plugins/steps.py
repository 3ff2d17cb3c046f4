"""The `steps` workload."""

from jobguard.api import Workload, hookimpl


class Steps(Workload):
    """The job's own steps do the work. The check claims the due requests, and the run's outcome settles them."""

    kind = "steps"
    drained = False


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Steps]
