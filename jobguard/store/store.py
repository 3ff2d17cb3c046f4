"""The `Store`: jobs and their state, on either backend."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from jobguard.model.decision import Decision
from jobguard.model.errors import ConflictError
from jobguard.model.snapshot import Server, Snapshot
from jobguard.store import decode, encode
from jobguard.store.backend import Access, Backend, Row, stamp

Action = Literal["pause", "resume", "run_once", "detach"]


class Waiting(NamedTuple):
    """A notice that has not been delivered."""

    id: int
    job_id: str
    job_name: str
    kind: str
    body: str
    notifier: str | None
    last_error: str | None


class Receipt(NamedTuple):
    errors: str | None
    """Why changes failed, if any did. They are tried again at the next decision."""
    waiting: list[Waiting]


class Store:
    """Each method is one round trip."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def snapshot(self, name: str | None = None, *, job_id: str | None = None) -> Snapshot:
        return decode.snapshots(self.backend.call("jobguard.snapshot", job_id=job_id, job_name=name))[1][0]

    def snapshots(
        self, *, every_job: bool = False, whole_history: bool = False, any_version: bool = False
    ) -> tuple[Server, list[Snapshot]]:
        """The attached jobs, or every job, by name. `any_version` is for a server that is about to be upgraded."""
        results = self.backend.call("jobguard.snapshot", every_job=every_job, whole_history=whole_history)
        server, found = decode.snapshots(results, any_version=any_version)
        return server, sorted(found, key=lambda each: each.job.name.casefold())

    def job_names(self, name: str) -> list[str]:
        """The names of the jobs that are called so, in any letter case."""
        return [row["name"] for row in self.backend.call("jobguard.read_job_names", name=name)[0]]

    def commit(self, decision: Decision) -> Receipt:
        *_, first, last = [[], *self.backend.call("jobguard.commit_decision", **encode.commit_arguments(decision))]
        if not first:
            raise ConflictError("The job's state kept changing while it was being decided. Try again.")
        return Receipt(first[0]["errors"], _waiting(last))

    def verdict(self, job_id: str, run_date: int, run_time: int) -> None:
        """The header's second step. It raises unless this very run has a skip to consume."""
        self.backend.call("jobguard.verdict", job_id=job_id, run_date=run_date, run_time=run_time)

    def control(self, action: Action, job_name: str, reason: str | None = None, until: datetime | None = None) -> None:
        reason = reason and encode.fitted(reason, 1000)
        self.backend.call(f"jobguard.{action}", job_name=job_name, reason=reason, until_utc=until and stamp(until))

    def finish_sweep(self) -> list[Waiting]:
        return _waiting(self.backend.call("jobguard.finish_sweep")[-1])

    def mark_delivery(self, notices: Sequence[Waiting], error: str | None) -> None:
        ids = [each.id for each in notices]
        self.backend.call("jobguard.mark_delivery", ids=ids, error=error and encode.fitted(error, 2000))

    def is_primary(self, database: str) -> bool:
        return bool(self.backend.call("jobguard.replica_role", database=database)[0][0]["is_primary"])

    def is_sysadmin(self, login: str) -> bool | None:
        """None if the server cannot tell."""
        answer = self.backend.call("jobguard.read_login", login=login)[0][0]["sysadmin"]
        return None if answer is None else bool(answer)

    def access(self) -> list[Access]:
        rows = (row for rows in self.backend.call("jobguard.read_access") for row in rows)
        return [Access(row["kind"], row["holder"] or "", row["target"] or "") for row in rows]

    def runs(self, job_id: str | None, most: int) -> tuple[list[Row], list[Row]]:
        """The newest runs, and the newest actions of people."""
        runs, actions = self.backend.call("jobguard.read_runs", job_id=job_id, most=most)
        return runs, actions

    def timeline(self, since: datetime, slice_seconds: int) -> list[Row]:
        return self.backend.call("jobguard.read_timeline", since=stamp(since), slice_seconds=slice_seconds)[0]

    def archives(self) -> tuple[list[Row], list[Row]]:
        """Deleted jobs, and the operators, categories, schedules and unused alerts that exist today."""
        archives, existing = self.backend.call("jobguard.read_archives")
        return archives, existing

    def mail(self) -> tuple[list[Row], Row, list[Row]]:
        """Operators, the mail profile, and waiting notices by recipient."""
        operators, (profile,), waiting = self.backend.call("jobguard.read_mail")
        return operators, profile, waiting


def _waiting(rows: list[Row]) -> list[Waiting]:
    return [Waiting(*(row[name] for name in Waiting._fields)) for row in rows]
