"""The `procedure` workload."""

import re
from typing import Annotated

from jobguard.api import Parsed, Work, WorkFailedError, Workload, as_text, hookimpl

_PART = r"\s*(?:\[((?:[^\]]|\]\])+)\]|([^\s.\[\]]+))\s*"


def _three_part_name(text: str) -> str:
    if not (found := re.fullmatch(rf"{_PART}\.{_PART}\.{_PART}", text)):
        raise ValueError("is not a three-part name such as Sales.dbo.load_file")
    return ".".join(f"[{part}]" for part in found.groups() if part)


class Procedure(Workload):
    """Calls a stored procedure, binding the request's parameters by name. An error fails the attempt."""

    kind = "procedure"

    procedure: Annotated[str, Parsed(_three_part_name)]
    """Database, schema and name."""
    check_return_code: bool = True
    """Whether a return code other than 0 fails the attempt too."""

    def run(self, work: Work) -> None:
        arguments = {
            name.removeprefix("@"): as_text(value) if isinstance(value, list | dict) else value
            for name, value in work.parameters.items()
        }
        if len(arguments) < len(work.parameters):
            raise WorkFailedError("a parameter is given both with and without its @")
        code = work.run_procedure(self.procedure, arguments)
        if code and self.check_return_code:
            raise WorkFailedError(f"The procedure returned {code}.")


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Procedure]
