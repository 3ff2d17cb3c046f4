"""The `powershell` workload."""

import os
import re
import sys
from typing import Self

from pydantic import model_validator

from jobguard.api import Many, Work, Workload, fill, has_placeholder, hookimpl

# `-File` would read a value such as "-Force" or "$true" as syntax. Values travel in the environment
# instead, and this fixed command hands them to the script as strings.
_LAUNCH = (
    "$ErrorActionPreference = 'Stop'; $global:LASTEXITCODE = 0; "
    "$ProgressPreference = 'SilentlyContinue'; "
    "try {{ [Console]::OutputEncoding = [Text.UTF8Encoding]::new() }} catch {{ }}; "
    "& $env:JOBGUARD_SCRIPT {}; exit $LASTEXITCODE"
)


class PowerShell(Workload):
    """Runs a PowerShell script. An error, or any exit code but 0, fails the attempt."""

    kind = "powershell"

    script: str
    """The script's path."""
    arguments: Many[str] = ()
    """Its arguments, such as `['-Path', '{path}']`. `{name}` is replaced by that parameter."""
    interpreter: str | None = None
    """The PowerShell to use. The default is `powershell.exe` on Windows and `pwsh` elsewhere."""

    @model_validator(mode="after")
    def _parameters_stay_data(self) -> Self:
        if not self.script.lower().endswith(".ps1") and any(map(has_placeholder, self.arguments)):
            raise ValueError(
                f"script = {self.script!r} is not a .ps1 file, so it could run a parameter as code; "
                'use run = "command" for a program'
            )
        return self

    def run(self, work: Work) -> str:
        environment = {"JOBGUARD_SCRIPT": os.path.abspath(self.script), "NO_COLOR": "1"}
        words = []
        for number, argument in enumerate(self.arguments):
            if re.fullmatch(r"-[A-Za-z_]\w*(:\$(true|false))?", argument):
                words.append(argument)
                continue
            name = found[0] if (found := re.match(r"-[A-Za-z_]\w*:", argument)) else ""
            environment[f"JOBGUARD_ARGUMENT_{number}"] = fill(argument.removeprefix(name), work.parameters)
            words.append(f"{name}([string]$env:JOBGUARD_ARGUMENT_{number})")
        program = self.interpreter or ("powershell.exe" if sys.platform == "win32" else "pwsh")
        command = [program, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", _LAUNCH.format(" ".join(words))]
        return work.run_process(command, environment)


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [PowerShell]
