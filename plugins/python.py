"""The `python` workload."""

import sys
from typing import Self

from pydantic import model_validator

from jobguard.api import Many, ProgramWorkload, Work, Workload, fill, has_placeholder, hookimpl


class Python(ProgramWorkload):
    """Runs a Python script in a process of its own. An exit code that is not in `success_codes` fails the attempt."""

    kind = "python"

    script: str
    """The script's path."""
    arguments: Many[str] = ()
    """Its arguments. `{name}` is replaced by that parameter."""
    interpreter: str | None = None
    """The Python to use. The default is jobguard's own."""

    @model_validator(mode="after")
    def _parameters_stay_data(self) -> Self:
        if self.script.startswith("-") and any(map(has_placeholder, self.arguments)):
            raise ValueError(
                f"script = {self.script!r} is an option, so Python could run a parameter as code; "
                'name a file, or use run = "command"'
            )
        return self

    def templates(self) -> tuple[str, ...]:
        return self.arguments

    def run(self, work: Work) -> str:
        arguments = [fill(argument, work.parameters) for argument in self.arguments]
        command = [self.interpreter or sys.executable, self.script, *arguments]
        return work.run_process(command, {"PYTHONIOENCODING": "utf-8"})


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Python]
