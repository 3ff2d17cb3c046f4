"""The base classes of on-demand work."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from jobguard.engine.policy import Policy
from jobguard.engine.settings import Duration, Name, Settings, Wait, Whole
from jobguard.model.errors import JobguardError

_PLACEHOLDER = r"\{\{([^\W\d][\w-]*)\}\}|\{([^\W\d][\w-]*)\}"


class WorkFailedError(JobguardError):
    """The attempt failed. The message is kept with the request."""


class Work(Protocol):
    """One attempt at one request. Its methods end the work when the method's timeout passes."""

    request_id: int
    attempt: int
    parameters: Mapping[str, Any]

    def run_process(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
        """Run a program with no shell and return the tail of its output. An exit code but 0 raises."""

    def run_sql(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        """Run a batch as the drain's login, read every result set, and return the last rows of the last."""

    def run_procedure(self, procedure: str, arguments: Mapping[str, object]) -> int:
        """Call a procedure, named as in T-SQL, as the drain's login. Returns its return code."""

    def clean_up(self, sql: str, *parameters: object) -> None:
        """Run a batch even though the attempt has been stopped, to end work that would go on without it."""

    def seconds_left(self) -> float:
        """How long until the timeout."""


class Workload(Settings):
    """A way to run requests, and the settings that every method has."""

    drained: ClassVar[bool] = True
    """False if the job's own steps do the work, so that there is nothing to launch."""

    workers: Annotated[int, Whole(1, 64)] = 1
    """How many requests run at once, oldest first."""
    attempts: Annotated[int, Whole(1, 1000)] = 1
    """How often a request is tried. More than one only for work that is safe to repeat."""
    retry_after: Wait = timedelta(minutes=1)
    """The wait before the next attempt."""
    timeout: Duration = timedelta(hours=1)
    """The longest that one attempt may take."""

    def run(self, work: Work) -> str | None:
        """Do the work and return output worth keeping. Any exception fails the attempt."""
        raise NotImplementedError("a workload needs a run method")


class _ChosenByRun:
    """Validates a method's table as the workload that its `run` key names."""

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda value, info: info.context(value), json_schema_input_schema=core_schema.dict_schema()
        )


class QueuePolicy(Policy):
    """A policy that gives a job a queue. `attach` registers its methods and `drain` runs them."""

    schedule: Name | None = None
    """The schedule to switch on and off. Optional when the job has one; never a shared one."""
    method: dict[str, Annotated[Workload, _ChosenByRun()]]
    """A table per method, whose `run` names a workload."""

    @property
    def drained(self) -> bool:
        return any(workload.drained for workload in self.method.values())


def has_placeholder(template: str) -> bool:
    return any(found[2] for found in re.finditer(_PLACEHOLDER, template))


def fill(template: str, parameters: Mapping[str, Any]) -> str:
    """Replace each `{name}` once. `{{name}}` gives `{name}`, and other braces stay as they are."""

    def replace(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:-1]
        if found[2] not in parameters:
            raise WorkFailedError(f"the request has no parameter '{found[2]}'")
        return as_text(parameters[found[2]])

    return re.sub(_PLACEHOLDER, replace, template)


def as_text(value: object) -> str:
    """A string as it is, and any other parameter as JSON."""
    import json

    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
