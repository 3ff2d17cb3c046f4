"""What one check costs."""

import shutil
import sys
from datetime import datetime, timedelta
from itertools import count

from benchmarks import populate
from benchmarks.harness import STEP, Server, elapsed, processes
from jobguard.runtime.check import check
from jobguard.runtime.guard import Guard
from tests.support.site import Site

FLOOR = """import pyodbc, pluggy, pydantic
pluggy.PluginManager("none").load_setuptools_entrypoints("none")
class Model(pydantic.BaseModel):
    name: str
Model(name="x")"""
POWERSHELL = [
    "pwsh",
    "-NoProfile",
    "-NonInteractive",
    "-Command",
    "$null = New-Object System.Data.SqlClient.SqlConnection",
]


def run(server: Server) -> None:
    with server.site() as site:
        populate.fleet(site, 1)
        baselines = [[sys.executable, "-I", "-c", FLOOR], *([POWERSHELL] if shutil.which("pwsh") else [])]
        ours, floor, *powershell = processes([_command(site), *baselines], 11 if server.engine else 21)
        server.row("`check` CPU, against Python with its libraries loaded", ours[0], floor[0], target="at most 1.25x")
        for theirs in powershell:
            server.row("`check` CPU, against PowerShell", ours[0], theirs[0], target="at most 0.5x")
            server.row("`check` peak memory, against PowerShell", ours[1], theirs[1], "MB", "at most 0.5x")
        if not powershell:
            print("NO POWERSHELL BASELINE: pwsh is not on PATH.")
        small = _in_process(site)
    with server.site() as site:
        if populate.fleet(site, 5000, populate.FIVE + populate.others(495)):
            populate.ledger(site, 200)
            (large,) = processes([_command(site)], 5 if server.engine else 11)
            size = "500 policies, 5,000 jobs and 1,000,000 runs, against the small case"
            server.row(f"`check` CPU with {size}", large[0], ours[0], target="at most 1.5x")
            server.row("The same, elapsed", large[2], ours[2], target="at most 1.5x")
            server.row("The same, in one process with the policies read", _in_process(site), small)


def _command(site: Site) -> list[object]:
    return [*STEP, "check", "--job", "job 0", "--policies", site.policies, *site.target]


def _in_process(site: Site) -> float:
    guard, seconds, now = Guard(site.store), count(10, 10), datetime.now()
    return elapsed(lambda: check(guard, "job 0", start=now + timedelta(seconds=next(seconds))), 50)
