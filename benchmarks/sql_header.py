"""What a start costs under a header in T-SQL, and what its timetables cost the sweep."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from statistics import median

import pyodbc

from benchmarks import populate
from benchmarks.harness import STEP, Server, elapsed, processes
from jobguard.model.times import to_msdb
from jobguard.runtime.guard import Guard
from jobguard.sweep.run import sweep
from tests.support.site import Site, policy

# As a procedure, since the test server would compile a batch again at each call.
ARTICLE = """CREATE PROCEDURE dbo.jobguard_article_header @job_id uniqueidentifier, @first_hour int AS
SET NOCOUNT ON;
DECLARE @name nvarchar(128), @failures int;
SELECT @name = name FROM msdb.dbo.sysjobs WHERE job_id = @job_id;
SELECT @failures = COUNT(*) FROM (
    SELECT TOP (3) run_status FROM msdb.dbo.sysjobhistory WHERE job_id = @job_id AND step_id = 0
    ORDER BY instance_id DESC
) AS latest WHERE run_status = 0;
IF @failures = 3 OR DATEPART(hour, GETDATE()) NOT BETWEEN @first_hour AND 23 RAISERROR('Not now.', 16, 1);"""
CALL_ARTICLE = "DECLARE @job_id uniqueidentifier = ?; EXEC dbo.jobguard_article_header @job_id, ?;"
CHECK = "DECLARE @job_id uniqueidentifier = ?; EXEC msdb.jobguard.[check] @job_id, ?, ?;"
_BLACKOUT, _GROUP = policy("window", "shut", "job 1", deny="daily"), policy("exclusive", jobs="job 2")


def run(server: Server) -> None:
    if server.engine:
        _starts(server)
    _sweeps(server)


def _starts(server: Server) -> None:
    with server.site() as site:
        if not populate.fleet(site, 3, populate.FIVE + _BLACKOUT + _GROUP, "--sql-header"):
            return
        small = _timings(site)
        ((python, _, _),) = processes([[*STEP, "check", "--job", "job 0", *site.target]], 7)
    for what, baseline in ("run", "article's run"), ("skip", "article's skip"), ("run in a group", "article's run"):
        server.row(
            f"T-SQL header, a {what}, against the article's header", small[what], small[baseline], target="at most 3x"
        )
    server.row("The run, against the Python check's CPU", small["run"], python, target="at most 0.02x")
    with server.site() as site:
        populate.fleet(site, 5000, populate.FIVE + _BLACKOUT + _GROUP, "--sql-header")
        populate.ledger(site, 200)
        large = _timings(site)
        # The machine's pace drifts, so each is taken beside the same article's header.
        pace = small["article's run"] / large["article's run"]
        what = "The run with 5,000 jobs and 1,000,000 runs, against the small case"
        server.row(what, large["run"], small["run"], target=f"at most 1.2x; the article's header took {1 / pace:.2f}x")


def _timings(site: Site) -> dict[str, float]:
    """Median ms on one open connection. They take turns."""
    sweep(Guard(site.store))
    runs, skips, in_group = (site.store.snapshot(f"job {number}").job.job_id for number in range(3))
    with closing(site.connect(autocommit=True)) as connection:
        connection.execute("USE msdb; SET QUOTED_IDENTIFIER OFF;")
        connection.execute(ARTICLE)

        def caller(sql: str, *parameters: object) -> Callable[[], None]:
            cursor = connection.cursor()

            def call() -> None:
                with suppress(pyodbc.ProgrammingError):
                    cursor.execute(sql, *parameters)
                    while cursor.nextset():
                        pass

            return call

        now = to_msdb(datetime.now(UTC))
        calls = {
            "article's run": caller(CALL_ARTICLE, runs, 0),
            "article's skip": caller(CALL_ARTICLE, runs, 24),
            "run": caller(CHECK, runs, *now),
            "skip": caller(CHECK, skips, *now),
            "run in a group": caller(CHECK, in_group, *now),
        }
        taken: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(20):
            for name, call in calls.items():
                for _ in range(20):
                    began = time.perf_counter()
                    call()
                    taken[name].append((time.perf_counter() - began) * 1e3)
        connection.execute("DROP PROCEDURE dbo.jobguard_article_header;")
    verdicts = site.sql(
        "SELECT verdict, COUNT(*) AS n FROM jobguard.runs WHERE objections IS NOT NULL GROUP BY verdict"
    )
    assert {row["verdict"]: row["n"] for row in verdicts} == {"run": 800, "skip": 400}, verdicts
    return {name: median(times) for name, times in taken.items()}


def _sweeps(server: Server) -> None:
    costs = []
    for header in ("--python-header", "--sql-header"):
        with server.site() as site:
            if not populate.fleet(site, 2000, populate.FIVE, header):
                return
            sweep(Guard(site.store))
            populate.settle(site)
            costs.append(elapsed(lambda site=site: sweep(Guard(site.store)), 7))
    server.row("`sweep` of 2,000 idle jobs with headers in T-SQL, against in Python", costs[1], costs[0])
