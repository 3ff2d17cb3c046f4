"""How each job stood at any time that a server remembers."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import cast

from jobguard.engine.facts import Record, Standing
from jobguard.engine.ledger import catch_up, count_run
from jobguard.model.job import Job
from jobguard.model.run import Result, Run
from jobguard.model.snapshot import Snapshot
from jobguard.model.state import FAILURES_KEPT, State
from jobguard.store.rows import RunFilter
from jobguard.store.store import Store

_WORK = ("succeeded", "failed", "stopped")
_MOST_LEDGER_ROWS = 1_000_000


class Past:
    """One job's runs that did work, oldest first."""

    def __init__(self, job: Job, runs: list[Run]) -> None:
        self.job, self.runs = job._replace(running_since=None), runs

    def standing(self, at: datetime) -> Standing:
        ended = bisect_right(self.runs, at, key=lambda run: run.ended)
        in_hand = self.running_at(at)
        return Standing(self.job._replace(running_since=in_hand.started if in_hand else None), self._records[ended])

    def running_at(self, at: datetime) -> Run | None:
        begun = bisect_right(self.runs, at, key=lambda run: run.started)
        return self.runs[begun - 1] if begun and at < self.runs[begun - 1].ended else None

    def ends_between(self, first: datetime, last: datetime) -> list[datetime]:
        low, high = (bisect_left(self.runs, each, key=lambda run: run.ended) for each in (first, last))
        return [run.ended for run in self.runs[low:high]]

    @cached_property
    def _records(self) -> list[Record]:
        """Before the first run, and after each."""
        state = State()
        records = [Record.of(state)]
        for run in self.runs:
            count_run(state, run)
            del state.failures[:-FAILURES_KEPT]
            records.append(Record.of(state))
        return records


def pasts_of(store: Store, snapshots: Sequence[Snapshot]) -> dict[str, Past]:
    """By each job's id, from Agent's history and jobguard's ledger together."""
    ledger: dict[str, dict[datetime, Run]] = defaultdict(dict)
    for row in store.runs(_MOST_LEDGER_ROWS, RunFilter()):
        if row.ended_at:
            ledger[row.job_id][row.started_at] = Run(row.started_at, row.ended_at, cast(Result, row.result))
    pasts = {}
    for snapshot in snapshots:
        known = {run.started: run for run in catch_up(snapshot._replace(enrolment=None)).finished}
        runs = [run for run in (known | ledger[snapshot.job.job_id]).values() if run.result in _WORK]
        pasts[snapshot.job.job_id] = Past(snapshot.as_configured(), sorted(runs, key=lambda run: run.started))
    return pasts
