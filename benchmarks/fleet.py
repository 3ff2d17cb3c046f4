"""How `sweep` and `status` grow with the number of jobs."""

from collections.abc import Callable
from unittest.mock import patch

from benchmarks import populate
from benchmarks.harness import STEP, Server, elapsed, processes
from jobguard.reports.status import status_of
from jobguard.runtime.guard import Guard
from jobguard.sweep.run import sweep
from tests.support.site import Site, policy

WATCHING = policy("overdue", jobs="job *", late_by="6h", no_success_for="2d") + policy(
    "time_limit", jobs="job *", warn_after="3x", stop_after="8h"
)


def run(server: Server) -> None:
    """In one process and on an open connection, so that no start-up cost flatters the ratio."""
    if (small := _measure(server, 500)) and (large := _measure(server, 5000)):
        for what in small:
            server.row(f"{what}, 5,000 jobs against 500", large[what], small[what], target="at most 12x")
    _idle_sweep(server)
    _watching(server)


def _idle_sweep(server: Server) -> None:
    """As the processes that Agent starts."""
    with server.site() as site:
        if populate.fleet(site, 400, populate.FIVE + populate.others(40)):
            commands = [[*STEP, "sweep", *site.target], [*STEP, "check", "--job", "job 0", *site.target]]
            swept, checked = processes(commands, 7 if server.engine else 15)
            server.row(
                "`sweep` CPU with 400 jobs and nothing to do, against one check",
                swept[0],
                checked[0],
                target="at most 2x",
            )


def _watching(server: Server) -> None:
    with server.site() as site:
        if populate.fleet(site, 2000):
            costs = []
            for policies in (populate.FIVE, populate.FIVE + WATCHING):
                site.write(policies)
                sweep(Guard(site.store))
                populate.settle(site)
                costs.append(elapsed(lambda: sweep(Guard(site.store)), 9))
            what = "`sweep` of 2,000 jobs with `overdue` and `time_limit` on each, against without"
            server.row(what, costs[1], costs[0], target="at most 1.5x")


def _round_trips(site: Site, action: Callable[[], object]) -> int:
    with patch.object(site.backend, "_execute", wraps=site.backend._execute) as execute:
        action()
    return execute.call_count


def _measure(server: Server, jobs: int) -> dict[str, float] | None:
    with server.site() as site:
        if not populate.fleet(site, jobs):
            return None
        store = site.store

        def forget_runs() -> None:
            site.sql("UPDATE jobguard.jobs SET history_seen = 0")

        def sweep_with_news() -> None:
            forget_runs()
            sweep(Guard(store))

        if server.engine and jobs == 500:
            forget_runs()
            trips = _round_trips(site, lambda: sweep(Guard(store)))
            server.row("`sweep` with new runs for each of 500 jobs", trips, unit="round trips", target="at most 10")
        return {
            "`sweep` with new runs for every job": elapsed(sweep_with_news, 1 if server.engine else 5),
            "`sweep` with nothing to do": elapsed(lambda: sweep(Guard(store))),
            "`status`": elapsed(lambda: [status_of(each) for each in store.snapshots()[1]], 9),
        }
