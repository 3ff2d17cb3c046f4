"""Which errors of a PowerShell script fail the attempt, with a real PowerShell."""

import shutil
import sys

import pytest

from jobguard.ondemand.attempt import Attempt
from jobguard.plugins.powershell import PowerShell
from jobguard.store.queue import Lease

INSTALLED = [name for name in ("pwsh", "powershell") if shutil.which(name)]
NO_POWERSHELL = pytest.param(None, marks=pytest.mark.skip("No PowerShell workload was run: pwsh is not on PATH."))
NOISY = "& $args[0] -c 'import sys; print(12345, file=sys.stderr)'"
MODULE = "New-Module { function Get-Thing { Get-Item nowhere } } | Import-Module"
UNHANDLED = {
    "cmdlet": ("Get-Item nowhere", "nowhere"),
    "Write-Error": ("Write-Error 'broken'", "broken"),
    "no such command": ("Get-Nothing", "Get-Nothing"),
    ".NET": ("[int]::Parse('x')", "Parse"),
    "throw": ("throw 'broken'", "broken"),
    "exit": ("exit 3", "exit code 3"),
    "syntax": ("if (", "Missing"),
    "in a module": (f"{MODULE}; Get-Thing", "nowhere"),
    "in an advanced function": (
        "function f { [CmdletBinding()] param() try { throw 'broken' } catch { $PSCmdlet.WriteError($_) } }; f",
        "broken",
    ),
    "after a handled one": ("Get-Item x -ErrorAction SilentlyContinue; Get-Item nowhere", "nowhere"),
    "under its own Stop": ("$ErrorActionPreference = 'Stop'; Get-Item nowhere", "nowhere"),
    "shown on purpose": ("try { Get-Item nowhere -ErrorAction Continue } catch { }", "nowhere"),
}
HANDLED = {
    "catch": "try { Get-Item nowhere } catch { }; try { [int]::Parse('x') } catch { }; try { Get-Nothing } catch { }",
    "catch that prints the error": "try { throw 'broken' } catch { $_ }",
    "catch around an alias": "try { gi nowhere } catch { }",
    "own default": "$PSDefaultParameterValues['*:ErrorAction'] = 'SilentlyContinue'; Get-Item nowhere",
    "own default for a cmdlet": "$PSDefaultParameterValues['Get-Item:ErrorAction'] = 'Ignore'; Get-Item nowhere",
    "strict mode": "Set-StrictMode -Version Latest; try { gi nowhere } catch { }; if ($Error.Count -ne 1) { exit 2 }",
    "trap": "trap { continue }; throw 'broken'",
    "-ErrorAction": "Get-Item nowhere -ErrorAction SilentlyContinue; Get-Item nowhere -ErrorAction Ignore",
    "-ErrorAction on a function": "function f { [CmdletBinding()] param() Get-Item nowhere }; f -ea SilentlyContinue",
    "own preference": "$ErrorActionPreference = 'SilentlyContinue'; Get-Item nowhere; Get-Nothing; [int]::Parse('x')",
    "in parallel": "if ($PSVersionTable.PSVersion.Major -ge 7) { 1 | ForEach-Object -Parallel { $_ } }",
    "a warning": "Write-Warning 'careful'; [Console]::Error.WriteLine('careful')",
    "stderr": NOISY,
    "stderr redirected": f"{NOISY} 2>&1; $all = {NOISY} 2>&1; {NOISY} 2>$null",
    "stderr under its own Stop": f"$ErrorActionPreference = 'Stop'; {NOISY}; $out = {NOISY}",
    "a program that failed before the last": f"& $args[0] -c 'raise SystemExit(4)'; {NOISY}",
}


@pytest.fixture(params=INSTALLED or [NO_POWERSHELL])
def run(request, tmp_path):
    def run_script(text):
        script = tmp_path / "work.ps1"
        if text is not None:
            script.write_text(text)
        workload = PowerShell(script=str(script), arguments=[sys.executable], interpreter=request.param)
        return Attempt(Lease(1, 1, "load", "{}", True), workload, None).run()

    return run_script


@pytest.mark.parametrize("case", UNHANDLED)
def test_an_unhandled_error_ends_the_script_and_fails(run, case):
    script, words = UNHANDLED[case]
    result = run(f"{script}\nWrite-Host ('went' + ' on')")
    assert not result.succeeded and words in result.output and "went on" not in result.output


@pytest.mark.parametrize("case", HANDLED)
def test_a_handled_error_does_not_fail(run, case):
    result = run(f"{HANDLED[case]}\n'went' + ' on'")
    assert result.succeeded and "went on" in result.output, result.output


def test_a_failed_last_program_fails(run):
    result = run("& $args[0] -c 'raise SystemExit(4)'; 'done'")
    assert not result.succeeded and "exit code 4" in result.output


def test_a_missing_script_fails(run):
    result = run(None)
    assert not result.succeeded and "work.ps1" in result.output


def test_finally_runs_and_earlier_output_is_kept(run):
    result = run(f"{MODULE}; 'be' + 'gun'; try {{ Get-Thing }} finally {{ Write-Host ('tid' + 'ied') }}")
    assert not result.succeeded and "begun" in result.output and "tidied" in result.output


def test_the_preference_is_left_alone(run):
    """Under Stop, Windows PowerShell 5.1 throws at the first line of a program's redirected stderr."""
    result = run(
        "[CmdletBinding()] param($Python)\n"
        "function f { [CmdletBinding()] param() $ErrorActionPreference }\n"
        "@($ErrorActionPreference; f; 1 | ForEach-Object { $ErrorActionPreference }) -join ' '"
    )
    assert result.output == "Continue Continue Continue"


def test_a_programs_stderr_is_not_redirected_for_it(run):
    """Windows PowerShell 5.1 would then throw in a script that sets Stop itself."""
    result = run("& $args[0] -c 'import os; print(os.path.sameopenfile(1, 2))'")
    assert result.output == "True"
