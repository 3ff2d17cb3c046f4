"""A drain, beside the loop that it replaces: select, run, update, look again."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from benchmarks import populate
from benchmarks.harness import Server, elapsed
from jobguard.api import Work, Workload
from jobguard.client import Client
from jobguard.engine.catalog import Catalog
from jobguard.ondemand.drain import Drain
from jobguard.ondemand.workers import Workers
from jobguard.runtime.guard import Guard
from jobguard.store.queue import Result, Terms
from tests.support.site import Site, on_demand

NOOP = "msdb.dbo.jobguard_test_noop"
PARAMETERS = {"no parameters": {}, "three parameters": {"path": "D:/in/März 2031.csv", "size": 48213, "whole": True}}
DECLARED = "@path nvarchar(400), @size int, @whole bit"
READS_EVERY_REQUEST = """@requests nvarchar(max) AS
DECLARE @total bigint = (
    SELECT SUM(id + size) FROM OPENJSON(@requests) WITH (id bigint, size int '$.parameters.size')
);
RETURN CASE WHEN @total > 0 THEN 0 ELSE 1 END;"""


class Nap(Workload):
    """50 ms of waiting for something else."""

    kind = "nap"

    def run(self, work: Work) -> None:
        time.sleep(0.05)


def run(server: Server) -> None:
    if server.engine:
        for name, parameters in PARAMETERS.items():
            what = f"Drain, one worker, no-op procedures with {name}, against the loop"
            _rounds(server, what, partial(_noop, server, parameters), "at least 1x")
        what = "Drain, `batch = 500`, a procedure that reads every request, against the loop"
        _rounds(server, what, partial(_batched, server), "at least 20x")
    with server.site() as site:
        ours, theirs = _drain(site, 4000, {"run": "nap", "workers": 8}, {}), _loop(site, 100, None, {})
        server.row("Drain, 8 workers, 50 ms of work, against the loop", ours, theirs, "/s", "at least 7.5x")
    server.row("`submit_many` of 10,000, against a loop of `submit`", *_submits(server), "/s", "at least 10x")
    few = _claim(server, 1000, "done")
    for what, count, kind in (("1,000,000 finished", 1_000_000, "done"), ("100,000 later", 100_000, "later")):
        what = f"A claim among {what} requests, against 1,000 finished"
        server.row(what, _claim(server, count, kind), few, target="at most 1.2x")


def _rounds(server: Server, what: str, measure: Callable[[], tuple[float, float]], target: str) -> None:
    """The machine's pace drifts, so the two sides take turns, and the round with the median ratio stands."""
    rounds = sorted((measure() for _ in range(3)), key=lambda rates: rates[0] / rates[1])
    spread = " to ".join(f"{ours / theirs:.2f}x" for ours, theirs in (rounds[0], rounds[-1]))
    server.row(f"{what} (three rounds: {spread})", *rounds[1], "/s", target)


@contextmanager
def _procedure(site: Site, definition: str) -> Iterator[None]:
    site.sql(f"CREATE PROCEDURE dbo.jobguard_test_noop {definition}")
    try:
        yield
    finally:
        site.sql("DROP PROCEDURE dbo.jobguard_test_noop;")


def _noop(server: Server, parameters: dict[str, object]) -> tuple[float, float]:
    with server.site() as site, _procedure(site, f"{DECLARED if parameters else ''} AS RETURN 0;"):
        ours = _drain(site, 5000, {"run": "procedure", "procedure": NOOP}, parameters)
        return ours, _loop(site, 5000, NOOP, parameters)


def _batched(server: Server) -> tuple[float, float]:
    parameters = PARAMETERS["three parameters"]
    with server.site() as site:
        with _procedure(site, READS_EVERY_REQUEST):
            ours = _drain(site, 50_000, {"run": "procedure", "procedure": NOOP, "batch": 500}, parameters)
        with _procedure(site, f"{DECLARED} AS RETURN 0;"):
            return ours, _loop(site, 5000, NOOP, parameters)


def _submits(server: Server) -> tuple[float, float]:
    """Requests a second. Each side has one transaction."""
    uploads = [{"path": f"D:/in/März {n}.csv", "size": n * 7, "whole": True} for n in range(10_000)]
    with server.site() as site:
        site.live(on_demand(), "Import")
        with closing(site.connect(autocommit=False)) as connection:
            client = Client(connection)

            def together() -> None:
                with client.transaction():
                    client.submit_many("load", uploads)

            def singly() -> None:
                with client.transaction():
                    for upload in uploads:
                        client.submit("load", upload)

            return 1000 * len(uploads) / elapsed(together, 3), 1000 * len(uploads) / elapsed(singly, 1)


def _drain(site: Site, count: int, method: dict[str, object], parameters: dict[str, object]) -> float:
    """Requests a second, once the first few have had the server compile what it needs."""
    site.live(on_demand(), "Import")
    site.write(on_demand(load=method))
    populate.requests(site, count, parameters=json.dumps(parameters))
    catalog = Catalog()
    catalog.add([Nap])
    guard = Guard(site.store, catalog=catalog)
    drained = Workers(Drain(guard, guard.attached("Import")), site.backend).run()
    assert drained.done == count, drained.faults
    ends = sorted(each.finished_at for each in site.queue.requests(count))[count // 10 :]
    return sum(end > ends[0] for end in ends) / (ends[-1] - ends[0]).total_seconds()


def _loop(site: Site, count: int, procedure: str | None, parameters: dict[str, object]) -> float:
    """The same, on a table of its own with an index that suits it."""
    on_server = site.target[0] == "--connection"
    top, limit, now = ("TOP (1)", "", "SYSUTCDATETIME()") if on_server else ("", "LIMIT 1", "datetime()")
    site.sql(
        "CREATE TABLE jobguard_test_log "
        "(id int PRIMARY KEY, method nvarchar(128), status varchar(7), "
        "parameters nvarchar(4000), submitted_at datetime2, finished_at datetime2)"
    )
    try:
        site.sql("CREATE INDEX ix_test_log ON jobguard_test_log (method, status, submitted_at, id)")
        site.sql(
            f"INSERT INTO jobguard_test_log SELECT n, 'load', 'pending', '{json.dumps(parameters)}', "
            f"'2020-01-01', NULL FROM {populate.numbers(count + 1)}"
        )
        populate.settle(site)
        ends, waiting = [], "FROM jobguard_test_log WHERE method = ? AND status = 'pending' ORDER BY submitted_at, id"
        named = ", ".join(f"@{name} = ?" for name in parameters)
        call = f"DECLARE @code int; EXEC @code = {procedure} {named}; SELECT @code AS code;"
        with closing(site.connect(autocommit=True)) as connection:
            cursor, more = connection.cursor(), True
            if on_server:
                cursor.execute("USE msdb")
            while more:
                found = cursor.execute(f"SELECT {top} id, parameters {waiting} {limit}", ("load",)).fetchall()
                request, values = found[0][0], [*json.loads(found[0][1]).values()]
                cursor.execute(call, *values).fetchall() if procedure else time.sleep(0.05)
                cursor.execute(
                    f"UPDATE jobguard_test_log SET status = 'done', finished_at = {now} WHERE id = ?", (request,)
                )
                more = cursor.execute(f"SELECT {top} id {waiting} {limit}", ("load",)).fetchall()
                ends.append(time.perf_counter())
        return (count - count // 10 - 1) / (ends[-1] - ends[count // 10])
    finally:
        site.sql("DROP TABLE jobguard_test_log")


def _claim(server: Server, others: int, kind: str) -> float:
    with server.site() as site:
        job_id = site.live(on_demand(), "Import").job("Import").job_id
        populate.requests(site, others, kind)
        populate.requests(site, 3000)
        queue, held = site.queue, [None]

        def finish_and_claim() -> None:
            held[0] = queue.next(job_id, Terms("load"), held[0] and Result(held[0], True))[1]

        # The two sizes cannot take turns, so the quietest of several spells stands for each.
        spells = []
        for _ in range(6):
            spells.append(elapsed(finish_and_claim, 400))
            populate.settle(site)
        return min(spells)
