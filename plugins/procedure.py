"""The `procedure` workload."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import model_validator

from jobguard.api import (
    BatchWorkload,
    Many,
    Name,
    Parsed,
    PermanentFailureError,
    Whole,
    Work,
    WorkFailedError,
    Workload,
    as_text,
    hookimpl,
)

_PART = r"\s*(?:\[((?:[^\]]|\]\])+)\]|([^\s.\[\]]+))\s*"


def _three_part_name(text: str) -> str:
    if not (found := re.fullmatch(rf"{_PART}\.{_PART}\.{_PART}", text)):
        raise ValueError("is not a three-part name such as Sales.dbo.load_file")
    return ".".join(f"[{part}]" for part in found.groups() if part)


def _bound(value: object) -> object:
    """A number is bound as a decimal, so that money keeps its digits, unless it has an exponent or too many."""
    if isinstance(value, float) and re.fullmatch(r"-?[\d.]{1,39}", text := as_text(value)):
        return Decimal(text)
    return as_text(value) if isinstance(value, list | dict) else value


class Procedure(BatchWorkload):
    """Calls a stored procedure, binding the request's parameters by name, or a batch as JSON to `@requests`.

    An error fails the attempt, and the last rows that it returns are the request's result.
    """

    kind = "procedure"

    procedure: Annotated[str, Parsed(_three_part_name)]
    """Database, schema and name."""
    check_return_code: bool = True
    """Whether a return code other than 0 fails the attempt too."""
    permanent_codes: Many[Annotated[int, Whole(-(2**31), 2**31 - 1)]] = ()
    """The return codes that fail a request with no retry, even if it has attempts left."""
    id_parameter: Name | None = None
    """The procedure's parameter that receives the request's id, which `jobguard.report` needs."""

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        if self.batch and self.id_parameter:
            raise ValueError("has a batch, whose ids come in @requests; remove id_parameter")
        if 0 in self.permanent_codes:
            raise ValueError("has 0 in permanent_codes, but that means success")
        return self

    def run(self, work: Work) -> None:
        arguments = {"requests": work.requests_json()} if self.batch else self._arguments(work)
        code = work.run_procedure(self.procedure, arguments)
        if code in self.permanent_codes:
            raise PermanentFailureError(f"The procedure returned {code}.")
        if code and self.check_return_code:
            raise WorkFailedError(f"The procedure returned {code}.")

    def _arguments(self, work: Work) -> dict[str, Any]:
        arguments = {name.removeprefix("@"): _bound(value) for name, value in work.parameters.items()}
        if len(arguments) < len(work.parameters):
            raise WorkFailedError("a parameter is given both with and without its @")
        return arguments | ({self.id_parameter.removeprefix("@"): work.request_id} if self.id_parameter else {})


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Procedure]
