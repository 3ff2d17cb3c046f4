"""What jobs' runs came to, with those that no check or sweep has read yet, and what people did to the jobs."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from jobguard.engine.ledger import catch_up
from jobguard.model.snapshot import Snapshot
from jobguard.store.rows import RunFilter
from jobguard.store.store import Store


class HistoryLine(NamedTuple):
    """A run, or something that a person did."""

    job: str
    start: datetime
    end: datetime | None
    result: str
    policy: str | None = None
    reason: str | None = None
    observed: str | None = None
    by: str | None = None


def runs(store: Store, snapshots: Sequence[Snapshot], most: int, wanted: RunFilter) -> list[HistoryLine]:
    """The newest, oldest first."""
    # The ledger gives every run that still waits for its outcome, since the outcome may be one that is wanted.
    rows = store.runs(most + sum(len(each.open_runs) for each in snapshots), wanted)
    lines: dict[object, HistoryLine] = {
        row.run_id: HistoryLine(row.job, row.started_at, row.ended_at, row.result, row.policy, row.reason, row.observed)
        for row in rows
    }
    recorded = {(each.job, each.start) for each in lines.values()}
    for snapshot in (each for each in snapshots if each.enrolment):
        for run in catch_up(snapshot).finished:
            if run.run_id in lines:
                lines[run.run_id] = lines[run.run_id]._replace(end=run.ended, result=run.result)
            elif (snapshot.job.name, run.started) not in recorded:
                lines[object()] = HistoryLine(snapshot.job.name, run.started, run.ended, run.result)
    kept = [each for each in lines.values() if _passes(each, wanted)]
    return sorted(kept, key=lambda each: each.start)[-most:]


def _passes(line: HistoryLine, wanted: RunFilter) -> bool:
    return (
        (wanted.since is None or line.start >= wanted.since)
        and (not wanted.results or line.result in wanted.results)
        and (not wanted.observed or line.observed is not None)
    )


def actions(store: Store, most: int, wanted: RunFilter) -> list[HistoryLine]:
    """The newest, oldest first."""
    return [
        HistoryLine(row.job_name, row.done_at, row.paused_until, row.action, reason=row.reason, by=row.done_by)
        for row in reversed(store.actions(most, wanted))
    ]
