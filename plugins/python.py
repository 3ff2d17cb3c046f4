"""The `python` workload."""

import sys

from jobguard.api import Many, Work, Workload, fill, hookimpl


class Python(Workload):
    """Runs a Python script in a process of its own. Any exit code but 0 fails the attempt."""

    kind = "python"

    script: str
    """The script's path."""
    arguments: Many[str] = ()
    """Its arguments. `{name}` is replaced by that parameter."""
    interpreter: str | None = None
    """The Python to use. The default is jobguard's own."""

    def run(self, work: Work) -> str:
        arguments = [fill(argument, work.parameters) for argument in self.arguments]
        command = [self.interpreter or sys.executable, self.script, *arguments]
        return work.run_process(command, {"PYTHONIOENCODING": "utf-8"})


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Python]
