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
        names = [name.removeprefix("@") for name in work.parameters]
        for name in names:
            if not re.fullmatch(r"\w{1,127}", name):
                raise WorkFailedError(f"{name!r} cannot be the name of a procedure's parameter")
        values = [as_text(each) if isinstance(each, list | dict) else each for each in work.parameters.values()]
        call = f"{self.procedure} {', '.join(f'@{name} = ?' for name in names)}"
        if self.check_return_code:
            call = (
                f"DECLARE @jobguard_code int; EXEC @jobguard_code = {call}; "
                "IF @jobguard_code <> 0 RAISERROR('The procedure returned %d.', 16, 1, @jobguard_code);"
            )
        work.run_sql(call if self.check_return_code else f"EXEC {call};", *values)


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Procedure]
