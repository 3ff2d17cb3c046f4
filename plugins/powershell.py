"""The `powershell` workload."""

import os
import re
import sys
from typing import Self

from pydantic import model_validator

from jobguard.api import Many, ProgramWorkload, Work, Workload, fill, has_placeholder, hookimpl

# `-File` would read a value such as "-Force" or "$true" as syntax. Values travel in the environment
# instead, and this fixed command hands them to the script as strings.
#
# $ErrorActionPreference stays as it is, because under Stop, Windows PowerShell 5.1 throws at the first line
# of a program's redirected stderr. Two things take its place:
# - Each cmdlet that the script uses defaults to Stop, so that the script can catch its errors. A default for
#   `*` would reach functions and scripts too, and set the preference inside them. ForEach-Object gets none,
#   because it refuses -ErrorAction together with -Parallel.
# - Any error that still gets out of the script ends it. The function that sees to this must be named
#   Out-Default: `2>&1` into any other command would redirect the stderr of the script's programs too.
_LAUNCH = r"""
$global:LASTEXITCODE = 0;
$ProgressPreference = 'SilentlyContinue';
try { [Console]::OutputEncoding = [Text.UTF8Encoding]::new() } catch { };
$ExecutionContext.InvokeCommand.PostCommandLookupAction = {
    $command = $args[1].Command;
    $defaults = $global:PSDefaultParameterValues;
    if ($command -is [Management.Automation.AliasInfo]) { $command = $command.ResolvedCommand };
    if ($command -is [Management.Automation.CmdletInfo] -and $null -ne $defaults) {
        $key = $command.Name + ':ErrorAction';
        $scriptHasOwnDefault = $defaults.Keys -like '*[*]*:ErrorAction';
        if ($scriptHasOwnDefault -or $command.Name -eq 'ForEach-Object') { $defaults.Remove($key) }
        elseif (-not $defaults.ContainsKey($key)) {
            $defaults[$key] = { if ($ErrorActionPreference -eq 'Continue') { 'Stop' } }
        }
    }
};
function private:Out-Default {
    process {
        [Console]::Error.WriteLine($_.ToString());
        if ($_.FullyQualifiedErrorId -like 'NativeCommandError*') { return };
        if ($_.InvocationInfo.ScriptName) { [Console]::Error.WriteLine($_.InvocationInfo.PositionMessage) };
        exit 1
    }
};
& { & $env:JOBGUARD_SCRIPT <arguments> | Microsoft.PowerShell.Core\Out-Default } 2>&1 | Out-Default;
exit $LASTEXITCODE
"""


class PowerShell(ProgramWorkload):
    """Runs a PowerShell script. An unhandled error, or an exit code not in `success_codes`, fails the attempt."""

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

    def templates(self) -> tuple[str, ...]:
        return self.arguments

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
        launch = _LAUNCH.replace("<arguments>", " ".join(words)).replace("\n", " ")
        command = [program, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", launch]
        return work.run_process(command, environment)


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [PowerShell]
