"""usage: python -m benchmarks [check] [sql-header] [drain] [fleet] [simulate] [commands] [estate] [SQLite] [T-SQL]

It measures the embedded Agent, and the T-SQL server in JOBGUARD_TEST_CONNECTION if that is set. The
PowerShell baseline needs `pwsh` on PATH. It runs on Linux and macOS.
"""

import gc
import os
import platform
import sys

from benchmarks import check, commands, drain, estate, fleet, simulate, sql_header
from benchmarks.harness import Server, servers
from jobguard.cli.main import GC_THRESHOLD

PARTS = {
    "check": check,
    "sql-header": sql_header,
    "drain": drain,
    "fleet": fleet,
    "commands": commands,
    "estate": estate,
}


def main(chosen: list[str]) -> None:
    stores = {"SQLite", "T-SQL"} & set(chosen)
    chosen = [each for each in chosen if each not in stores]
    if unknown := set(chosen) - {*PARTS, "simulate"}:
        sys.exit(f"There is no part {unknown.pop()!r}.\n{__doc__}")
    gc.set_threshold(GC_THRESHOLD)
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Store | What | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|---|")
    if not chosen or "simulate" in chosen:
        simulate.run()
    server: Server
    for server in servers():
        for name, part in PARTS.items():
            if (not chosen or name in chosen) and (not stores or server.name in stores):
                part.run(server)


main(sys.argv[1:])
