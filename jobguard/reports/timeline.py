"""The figures behind `report`: for each job, its runs in slices of time, and when its policies were shut."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from jobguard.engine.isolation import isolated
from jobguard.engine.ledger import catch_up
from jobguard.engine.policy import Policy
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import Server
from jobguard.reports.status import Status, status_of
from jobguard.runtime.guard import Guard

SLICES = 673
"""A week in quarters of an hour, and the one that is under way."""


class Lane(NamedTuple):
    status: Status
    runs: dict[str, Counter[int]]
    """For each result, how many runs had it in each slice."""
    shut: list[tuple[datetime, datetime]]


class Timeline(NamedTuple):
    server: Server
    start: datetime
    slice: timedelta
    lanes: list[Lane]


def timeline(guard: Guard, period: timedelta) -> Timeline:
    server, snapshots = guard.store.snapshots()
    step = timedelta(seconds=max(1, period.total_seconds() // (SLICES - 1)))
    end = datetime.fromtimestamp(server.now.timestamp() // step.total_seconds() * step.total_seconds(), UTC) + step
    start = end - step * SLICES
    counts: dict[str, dict[str, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for row in guard.store.timeline(start, int(step.total_seconds())):
        counts[row.job_id][row.result][row.slice] += row.runs
    shut: dict[int, list[tuple[datetime, datetime]]] = {}
    lanes = []
    for snapshot in snapshots:
        runs = counts[snapshot.job.job_id]
        for run in catch_up(snapshot).finished:
            if run.started >= start:
                runs[run.result][(run.started - start) // step] += 1
        policies = [each.policy for each in guard.select(snapshot).policies if each.policy and each.enforced]
        for policy in policies:
            if id(policy) not in shut:
                shut[id(policy)] = _shut(policy, start, end, server)
        lanes.append(Lane(status_of(snapshot), runs, [span for policy in policies for span in shut[id(policy)]]))
    return Timeline(server, start, step, lanes)


def _shut(policy: Policy, start: datetime, end: datetime, server: Server) -> list[tuple[datetime, datetime]]:
    def gaps(open_times: Iterable[tuple[datetime, datetime]] | None) -> list[tuple[datetime, datetime]]:
        if open_times is None:
            return []
        edges = [start, *(min(max(edge, start), end) for span in sorted(open_times) for edge in span), end]
        return [(shuts, opens) for shuts, opens in zip(edges[::2], edges[1::2], strict=True) if shuts < opens]

    try:
        return isolated(type(policy).__module__, lambda: gaps(policy.open_times(start, end, server.zone)))
    except JobguardError:
        return []
