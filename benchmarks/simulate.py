"""A week of a job that starts every minute."""

import tempfile
from pathlib import Path

from benchmarks.harness import STEP, processes, row
from benchmarks.populate import FIVE
from tests.support.site import policy

WEEK = """start = 2027-03-01T00:00:00
end = 2027-03-08T00:00:00
[schedule.minutely]
every = "1m"
[job."job 0"]
schedules = ["minutely"]
operator = "DBA"
fails = [[2027-03-02T09:00:00, 2027-03-02T09:04:00]]
"""


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "week.toml")
        for what, policies in (("one policy", policy("window", allow="weekdays 08:00-18:00")), ("five policies", FIVE)):
            scenario.write_text(WEEK + policies)
            ((_, _, taken),) = processes([[*STEP, "simulate", scenario, "--json"]], 3)
            row(
                "SQLite",
                f"`simulate`, a week of starts every minute, {what}",
                taken / 1000,
                unit="s",
                target="under 5 s",
            )
