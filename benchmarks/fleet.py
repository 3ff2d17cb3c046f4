"""How `sweep` and `status` grow with the number of jobs."""

from benchmarks import populate
from benchmarks.harness import Server, elapsed
from jobguard.reports.status import status_of
from jobguard.runtime.guard import Guard
from jobguard.sweep.run import sweep


def run(server: Server) -> None:
    """In one process and on an open connection, so that no start-up cost flatters the ratio."""
    if (small := _measure(server, 500)) and (large := _measure(server, 5000)):
        for what in small:
            server.row(f"{what}, 5,000 jobs against 500", large[what], small[what], target="at most 12x")


def _measure(server: Server, jobs: int) -> dict[str, float] | None:
    with server.site() as site:
        if not populate.fleet(site, jobs):
            return None
        store = site.store

        def sweep_with_news() -> None:
            site.sql("UPDATE jobguard.jobs SET history_seen = 0")
            sweep(Guard(store))

        return {
            "`sweep` with new runs for every job": elapsed(sweep_with_news, 1 if server.engine else 5),
            "`sweep` with nothing to do": elapsed(lambda: sweep(Guard(store))),
            "`status`": elapsed(lambda: [status_of(each) for each in store.snapshots()[1]], 9),
        }
