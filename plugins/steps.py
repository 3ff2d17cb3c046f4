"""The `steps` workload."""

from typing import Self

from pydantic import model_validator

from jobguard.api import Workload, hookimpl


class Steps(Workload):
    """The job's own steps do the work. Each run takes the requests that are due, and they succeed or fail with it.

    It takes neither `timeout` nor more than one worker.
    """

    kind = "steps"
    drained = False

    @model_validator(mode="after")
    def _promises_only_what_agent_does(self) -> Self:
        if "timeout" in self.model_fields_set:
            raise ValueError("has a timeout, but jobguard does not end a job's own steps; remove it")
        if self.workers > 1:
            raise ValueError("has several workers, but Agent runs a job once at a time; remove workers")
        return self


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Steps]
