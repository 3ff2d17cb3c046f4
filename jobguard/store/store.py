"""The `Store`: jobs and their state, on either backend."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from jobguard.model.changes import Place, StopWish
from jobguard.model.decision import Decision
from jobguard.model.errors import ConflictError
from jobguard.model.roster import Roster
from jobguard.model.snapshot import Server, Snapshot
from jobguard.store import decode, encode
from jobguard.store.backend import Access, Backend
from jobguard.store.housekeeping import keep_house
from jobguard.store.operations import Operation, Sql
from jobguard.store.results import stamp
from jobguard.store.rows import (
    AgentObject,
    Archive,
    Backlog,
    Committed,
    JobName,
    LedgerRun,
    LoggedAction,
    ObservedRuns,
    Operator,
    RunFilter,
    Scalar,
    SlicedRuns,
    Waiting,
)

Action = Literal["pause", "resume", "run_once", "detach"]
_DECISIONS_PER_CALL = 1000
_SENDING_TAKES = timedelta(minutes=5)
_LARGEST_INT = 2**31 - 1


class Receipt(NamedTuple):
    errors: str | None
    """Why changes failed, if any did. They are tried again at the next decision."""
    waiting: list[Waiting]


class Store:
    """Each method is one round trip, unless it says otherwise."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    # What a check needs.

    def snapshot(self, name: str | None = None, *, job_id: str | None = None) -> Snapshot:
        _, (snapshot, *others) = decode.snapshots(self.backend.call("jobguard.snapshot", job_id=job_id, job_name=name))
        return snapshot._replace(others=tuple(others)) if others else snapshot

    def job_names(self, name: str) -> list[str]:
        """The names of the jobs that are called so, in any letter case."""
        return [row.name for row in self.backend.call("jobguard.read_job_names", name=name).rows(JobName)]

    def is_primary(self, database: str) -> bool:
        return bool(self.backend.call("jobguard.replica_role", database=database).one(Scalar).answer)

    def query(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        """For a plugin's own SQL."""
        return self.backend.query(sql, *parameters)

    def commit(self, decision: Decision) -> Receipt:
        results = self.backend.call("jobguard.commit_decision", **encode.commit_arguments(decision))
        committed = results.one(Committed)
        if committed.conflict:
            raise ConflictError("The job's state kept changing while it was being decided. Try again.")
        return Receipt(committed.errors, results.rows(Waiting) if decision.start else [])

    def adopt(self, job_id: str) -> None:
        """Enrol a job if it was made again under an attached job's name, or carries a copy of the header."""
        self.backend.call("jobguard.adopt", job_id=job_id)

    def check_by_timetable(self, job_id: str, run_date: int, run_time: int) -> None:
        """The first step of a header in T-SQL. It raises unless the work is to run."""
        self.backend.call("jobguard.[check]", job_id=job_id, run_date=run_date, run_time=run_time)

    def verdict(self, job_id: str, run_date: int, run_time: int) -> None:
        """The header's second step. It raises unless this very run has a skip to consume."""
        self.backend.call("jobguard.verdict", job_id=job_id, run_date=run_date, run_time=run_time)

    def mark_delivery(self, notices: Sequence[Waiting], error: str | None) -> None:
        ids = [each.id for each in notices]
        self.backend.call("jobguard.mark_delivery", ids=ids, error=error and encode.fitted(error, 2000))

    # What owners and readers may do.

    def snapshots(
        self, *, every_job: bool = False, whole_history: bool = False, any_version: bool = False
    ) -> tuple[Server, list[Snapshot]]:
        """The attached jobs, or every job, by name. `any_version` is for a server that is about to be upgraded."""
        results = self.backend.call("jobguard.snapshot", every_job=every_job, whole_history=whole_history)
        server, found = decode.snapshots(results, any_version=any_version)
        return server, sorted(found, key=lambda each: each.job.name.casefold())

    def roster(self) -> Roster:
        return decode.roster(self.backend.call("jobguard.read_roster"))

    def control(
        self,
        action: Action,
        job_name: str,
        reason: str | None = None,
        until: datetime | None = None,
        *,
        by_name: bool = True,
    ) -> None:
        """Without `by_name`, a pause or a resume counts as one that matched the job with a pattern."""
        self.backend.call(
            f"jobguard.{action}",
            job_name=job_name,
            reason=reason and encode.fitted(reason, 1000),
            until_utc=until and stamp(until),
            by_name=by_name if action in ("pause", "resume") else None,
        )

    def runs(self, most: int, wanted: RunFilter) -> list[LedgerRun]:
        """The newest. One whose outcome is still unread is given whatever results are wanted."""
        more = {"results": list(wanted.results) or None, "observed": wanted.observed}
        return self.backend.call("jobguard.read_runs", most=most, **_of_jobs_since(wanted), **more).rows(LedgerRun)

    def actions(self, most: int, wanted: RunFilter) -> list[LoggedAction]:
        """The newest things that people did."""
        return self.backend.call("jobguard.read_actions", most=most, **_of_jobs_since(wanted)).rows(LoggedAction)

    def timeline(self, since: datetime, slice_seconds: int) -> tuple[list[SlicedRuns], list[ObservedRuns]]:
        results = self.backend.call("jobguard.read_timeline", since=stamp(since), slice_seconds=slice_seconds)
        return results.rows(SlicedRuns), results.rows(ObservedRuns)

    # What only a sysadmin does.

    def run(self, operations: Sequence[Operation]) -> None:
        """All of them or none."""
        self.backend.run(operations)

    def start_job(self, job_id: str) -> None:
        self.backend.call("dbo.sp_start_job", job_id=job_id)

    def delete_job(self, job_id: str) -> None:
        self.backend.call("dbo.sp_delete_job", job_id=job_id)

    def commit_all(self, decisions: Sequence[Decision]) -> dict[str, Committed]:
        """A sweep's decisions, in a round trip for each thousand. Returns what came of each, by its job's id."""
        committed: list[Committed] = []
        for first in range(0, len(decisions), _DECISIONS_PER_CALL):
            some = [encode.as_element(each) for each in decisions[first : first + _DECISIONS_PER_CALL]]
            committed += self.backend.call("jobguard.commit_decisions", decisions=some).rows(Committed)
        return {each.job_id: each for each in committed}

    def start_run(self, snapshot: Snapshot, version: int, places: Sequence[Place] = ()) -> bool:
        """Start a job, unless it has run since the snapshot or has had a decision since that version."""
        last = snapshot.last_outcome
        results = self.backend.call(
            "jobguard.start_run",
            job_id=snapshot.job.job_id,
            version=version,
            last_run_date=last.run_date if last else 0,
            last_run_time=last.run_time if last else 0,
            places=encode.places_of(places) or None,
        )
        return bool(results.one(Scalar).answer)

    def stop_run(self, snapshot: Snapshot, stop: StopWish) -> bool:
        """Stop a run if it is still going. Returns whether that is news."""
        arguments = encode.stop_arguments(stop, snapshot.server.zone)
        return bool(self.backend.call("jobguard.stop_run", job_id=snapshot.job.job_id, **arguments).one(Scalar).answer)

    def keep_house(self, server: Server) -> None:
        keep_house(self.backend, server.now, keep_from=server.now - server.retention)

    def deliver(self) -> list[Waiting]:
        """Mail what waits, and in a second round trip return what still does."""
        self.backend.call("jobguard.deliver")
        return self.undelivered()

    @contextmanager
    def turn_to_send(self, now: datetime) -> Iterator[bool]:
        """Whether this sweep may call notifiers. Another keeps its turn until it ends, or seems to have died."""
        mine, around = stamp(now), [stamp(now - _SENDING_TAKES), stamp(now + _SENDING_TAKES)]
        is_free = "sending_at IS NULL OR sending_at NOT BETWEEN ? AND ?"
        (taken,) = self.backend.change(
            Sql(f"UPDATE msdb.jobguard.settings SET sending_at = ? WHERE {is_free}", [mine, *around])
        )
        yield bool(taken)
        if taken:
            self.backend.change(Sql("UPDATE msdb.jobguard.settings SET sending_at = NULL WHERE sending_at = ?", [mine]))

    def tell_sweep_failed(self, error: str) -> None:
        """At most once a day."""
        self.backend.call("jobguard.sweep_failed", error=encode.fitted(error, 3000))

    def undelivered(self) -> list[Waiting]:
        return self.backend.read(Sql("SELECT * FROM msdb.jobguard.undelivered ORDER BY id")).rows(Waiting)

    def record_sweep(self, server: Server, allowance: timedelta, *, well: bool) -> None:
        """`server` is as the sweep found it. A sweep went `well` if it left no fault untold."""
        gap = int(abs(server.now - server.swept).total_seconds()) if server.swept else None
        columns: dict[str, str | int | None] = {
            "swept_at": stamp(server.now),
            "sweep_gap": gap and min(gap, _LARGEST_INT),
            "sweep_allowance": min(int(allowance.total_seconds()), _LARGEST_INT),
            "stale_told_at": None,
        }
        if well:
            columns |= {"swept_well_at": stamp(server.now), "failure_told_at": None}
        assignments = ", ".join(f"{name} = {'NULL' if value is None else '?'}" for name, value in columns.items())
        values = [value for value in columns.values() if value is not None]
        self.backend.change(Sql(f"UPDATE msdb.jobguard.settings SET {assignments}", values))

    def agent_is_down(self) -> bool:
        return bool(
            self.backend.read(Sql("SELECT is_down AS answer FROM msdb.jobguard.agent_service")).one(Scalar).answer
        )

    def is_sysadmin(self, login: str) -> bool | None:
        """None if the server cannot tell."""
        answer = self.backend.call("jobguard.read_login", login=login).one(Scalar).answer
        return None if answer is None else bool(answer)

    def access(self) -> list[Access]:
        """A login that has been dropped has an empty name."""
        rows = self.backend.call("jobguard.read_access").rows(Access)
        return [Access(row.kind, row.holder or "", row.target or "") for row in rows]

    def archives(self) -> tuple[list[Archive], list[AgentObject]]:
        """Deleted jobs, newest first, and what exists today of the things that they can refer to."""
        results = self.backend.call("jobguard.read_archives")
        return results.rows(Archive), results.rows(AgentObject)

    def operators(self) -> list[Operator]:
        reachable = "CASE WHEN enabled = 1 AND email_address IS NOT NULL THEN 1 ELSE 0 END"
        return self.backend.read(Sql(f"SELECT name, {reachable} AS reachable FROM msdb.dbo.sysoperators")).rows(
            Operator
        )

    def has_mail_profile(self) -> bool:
        return bool(
            self.backend.read(Sql("SELECT COUNT(*) AS answer FROM msdb.jobguard.mail_profile")).one(Scalar).answer
        )

    def backlog(self) -> list[Backlog]:
        select = Sql(
            "SELECT recipient, notifier, COUNT(*) AS notices, MAX(last_error) AS last_error "
            "FROM msdb.jobguard.undelivered GROUP BY recipient, notifier"
        )
        return self.backend.read(select).rows(Backlog)


def _of_jobs_since(wanted: RunFilter) -> dict[str, object]:
    job_ids = None if wanted.job_ids is None else [{"job_id": each} for each in wanted.job_ids]
    return {"job_ids": job_ids, "since": wanted.since and stamp(wanted.since)}
