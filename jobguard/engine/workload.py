"""The base classes of on-demand work."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Protocol, Self

from pydantic import GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema, core_schema

from jobguard.engine.policy import Policy
from jobguard.engine.secrets import Secret
from jobguard.engine.settings import Duration, Many, Name, Settings, Wait, Whole
from jobguard.model.errors import JobguardError
from jobguard.model.numbers import exact_json

_PLACEHOLDER = r"\{\{([^\W\d][\w-]*)\}\}|\{([^\W\d][\w-]*)\}"

ExitCode = Annotated[int, Whole(-(2**31), 2**32 - 1)]


class WorkFailedError(JobguardError):
    """The attempt failed. The message is kept with the request."""


class PermanentFailureError(WorkFailedError):
    """The request has failed for good, whatever attempts it has left."""


class Work(Protocol):
    """One attempt at one request, or at a batch. Its methods end the work when the method's timeout passes."""

    request_id: int
    attempt: int
    parameters: Mapping[str, Any]
    """Empty for a method with a `batch`."""

    def requests(self) -> dict[int, dict[str, Any]]:
        """The parameters of each request of the attempt, by its id."""

    def requests_json(self) -> str:
        """The same, as a JSON array of `id` and `parameters`, in ASCII."""

    def report_progress(self, text: str) -> None:
        """Say how far the work has got. It costs no round trip: the latest is saved each second."""

    def set_result(self, result: object) -> None:
        """Keep a value with the request, as JSON. A batch's is a list of objects, each with a request's `id`."""

    def is_stopped(self) -> bool:
        """True once the request is cancelled, has timed out or has lost its lease. Long loops should then raise."""

    def run_process(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
        """Run a program with no shell and return the tail of its output. An exit code that is no success raises."""

    def run_sql(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        """Run a batch as the drain's login, read every result set, and return the last rows of the last."""

    def run_procedure(self, procedure: str, arguments: Mapping[str, object]) -> int:
        """Call a procedure, named as in T-SQL, as the drain's login. Its last rows become the result.

        Returns its return code.
        """

    def clean_up(self, sql: str, *parameters: object) -> None:
        """Run a batch even though the attempt has been stopped, to end work that would go on without it."""

    def seconds_left(self) -> float:
        """How long until the timeout."""


class Workload(Settings):
    """A way to run requests, and the settings that every method has."""

    drained: ClassVar[bool] = True
    """False if the job's own steps do the work, so that there is nothing to launch."""

    workers: Annotated[int, Whole(1, 64)] = 1
    """How many attempts run at once."""
    attempts: Annotated[int, Whole(1, 1000)] = 1
    """How many times a request is tried. Use more than one only for work that is safe to repeat."""
    retry_after: Wait = timedelta(minutes=1)
    """The wait before the next attempt."""
    timeout: Duration = timedelta(hours=1)
    """The longest that one attempt may take."""

    def run(self, work: Work) -> str | None:
        """Do the work and return output worth keeping. Any exception fails the attempt."""
        raise NotImplementedError("a workload needs a run method")


class BatchWorkload(Workload):
    """A workload that can take many requests in one attempt."""

    batch: Annotated[int, Whole(1, 1000)] | None = None
    """The most requests that one attempt takes. They succeed or fail together, and are retried one at a time."""


class ProgramWorkload(BatchWorkload):
    """A workload that calls `run_process`, which follows these settings and gives a batch on standard input."""

    success_codes: Many[ExitCode] = (0,)
    """The exit codes that mean success."""
    permanent_codes: Many[ExitCode] = ()
    """The exit codes that fail a request with no retry, even if it has attempts left."""
    secrets: Mapping[str, Secret] = {}
    """Environment variables for the program, whose values are never stored or printed."""

    def templates(self) -> Sequence[str]:
        """Its settings in which `{name}` is replaced."""
        return ()

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        if not self.success_codes:
            raise ValueError("has no success_codes, so it could never succeed")
        if both := set(self.success_codes) & set(self.permanent_codes):
            raise ValueError(f"has {min(both)} in both success_codes and permanent_codes")
        if self.batch and any(map(has_placeholder, self.templates())):
            raise ValueError("has a batch, whose requests come on standard input and not as {name} in its arguments")
        return self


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
    """One table for each method (a kind of request). Its `run` names the workload that handles those requests."""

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

    return value if isinstance(value, str) else exact_json(value, json.JSONEncoder(ensure_ascii=False).encode)
