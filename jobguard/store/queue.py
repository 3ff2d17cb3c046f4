"""The `Queue`: what a drain does with requests, besides what a submitter can."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.store.encode import fitted, new_token
from jobguard.store.parameters import BATCH_LOG
from jobguard.store.requests import Requests
from jobguard.store.results import stamp

LONGEST_OUTPUT, LONGEST_PROGRESS = 4000, 400
_RETRY_SECONDS = 1.0


class Lease(NamedTuple):
    """A claim on one attempt at a request, or at a batch of them."""

    request_id: int
    attempt: int
    method: str
    parameters: str
    last_attempt: bool
    others: tuple[tuple[int, str], ...] = ()
    """The id and the parameters of each further request of a batch."""

    @property
    def request_ids(self) -> list[int]:
        return [self.request_id, *(request_id for request_id, _ in self.others)]


class Result(NamedTuple):
    lease: Lease
    succeeded: bool
    output: str | None = None
    for_good: bool = False
    """For a failure: whether no further attempt is to be made."""
    progress: str | None = None
    """The latest, if the server does not have it yet."""
    results: Mapping[int, str] = {}
    """As JSON, by a request's id."""


class Terms(NamedTuple):
    """How to claim the requests of a method."""

    method: str
    max_attempts: int = 1
    retry_seconds: int = 0
    lease_seconds: int = 60
    waived_pause: datetime | None = None
    """The end of a pause that `run-once` let this run past."""
    most: int | None = None
    """The size of a batch."""


class Ended(NamedTuple):
    """An attempt that did not succeed."""

    request_id: int
    method: str
    status: str
    output: str | None


class _Cancelled(NamedTuple):
    request_id: int


class _OpenByMethod(NamedTuple):
    method: str
    requests: int


class _Claimed(NamedTuple):
    accepted: int
    id: int | None
    attempts: int = 0
    retry_seconds: int | None = None
    parameters: str = ""


class _Renewed(NamedTuple):
    id: int
    attempt: int


class Queue(Requests):
    def sleep(self, job_id: str) -> dict[str, int]:
        """Switch the schedule off unless a request needs it on. Returns how many are open, by method."""
        rows = self.backend.call("jobguard.sleep", job_id=job_id, report=True).rows(_OpenByMethod)
        return {row.method: row.requests for row in rows}

    def next(
        self,
        job_id: str,
        terms: Terms | None,
        done: Result | None = None,
        patience: float = 0,
        may_claim: Callable[[], bool] = lambda: True,
    ) -> tuple[int, Lease | None]:
        """Finish one request and claim another. Returns how many requests the result settled, and the claim.

        It tries again for `patience` seconds while the server is away, or while a result is refused for any reason.
        `may_claim` is asked before each further try, since a window can close meanwhile.
        """
        arguments: dict[str, Any] = {"job_id": job_id, "token": new_token()}
        if terms:
            arguments |= terms._asdict() | {"waived_pause": terms.waived_pause and stamp(terms.waived_pause)}
        if done:
            arguments |= {"done_id": done.lease.request_id, "done_attempt": done.lease.attempt}
            arguments |= {"succeeded": done.succeeded, "output": _output_of(done)}
            arguments |= {"done_others": done.lease.request_ids[1:] or None, "for_good": done.for_good or None}
            arguments["reports"] = _reports([(done.lease, done.progress, done.results)])
        deadline = None
        while True:
            try:
                row, *rest = self.backend.call("jobguard.next_request", **arguments).rows(_Claimed)
                break
            except JobguardError as error:
                deadline = deadline or time.monotonic() + patience
                if time.monotonic() >= deadline or not (done or isinstance(error, UnreachableError)):
                    raise
            time.sleep(_RETRY_SECONDS)
            arguments["repeated"] = True
            if not may_claim():
                arguments["method"] = None
        if row.id is None or terms is None:
            return row.accepted, None
        others = tuple((each.id or 0, each.parameters) for each in rest)
        lease = Lease(row.id, row.attempts, terms.method, row.parameters, row.retry_seconds is None, others)
        return row.accepted, lease

    def failed_among(self, job_id: str, lease: Lease) -> list[Ended]:
        """The requests of an attempt that have failed for good. Its own work can fail them with `jobguard.report`."""
        ids = set(lease.request_ids)
        failed = self.requests(2**31 - 1, job_id=job_id, status="failed", least_id=min(ids))
        return [Ended(each.id, each.method, each.status, each.output) for each in failed if each.id in ids]

    def renew(self, job_id: str, held: Iterable[Lease], lease_seconds: int) -> tuple[list[Ended], list[Lease]]:
        """Renew leases and end the job's expired ones. Returns what it ended, and the leases that were lost."""
        leases = list(held)
        listed = [{"id": request_id, "attempt": each.attempt} for each in leases for request_id in each.request_ids]
        results = self.backend.call("jobguard.renew", job_id=job_id, held=listed, lease_seconds=lease_seconds)
        renewed = set(results.rows(_Renewed))
        lost = [each for each in leases if not any((one, each.attempt) in renewed for one in each.request_ids)]
        return results.rows(Ended), lost

    def check_in(self, job_id: str, progress: Mapping[Lease, str]) -> set[int]:
        """Record the progress of attempts. Returns the ids of the running requests that are to be cancelled."""
        reports = _reports((lease, text, {}) for lease, text in progress.items())
        rows = self.backend.call("jobguard.check_in", job_id=job_id, reports=reports).rows(_Cancelled)
        return {row.request_id for row in rows}


def _reports(attempts: Iterable[tuple[Lease, str | None, Mapping[int, str]]]) -> str | None:
    """The argument of `jobguard.keep_reports`. Results are JSON already."""
    reports = []
    for lease, progress, results in attempts:
        for request_id in lease.request_ids if progress or results else ():
            fields = [f'"id": {request_id}', f'"attempt": {lease.attempt}']
            fields += [f'"progress": {json.dumps(fitted(progress, LONGEST_PROGRESS))}'] if progress else []
            fields += [f'"result": [{results[request_id]}]'] if request_id in results else []
            reports.append(f"{{{', '.join(fields)}}}")
    return f"[{', '.join(reports)}]" if reports else None


def _output_of(result: Result) -> str | None:
    """Its end, if it is too long."""
    if not result.output:
        return result.output
    heading = f"{BATCH_LOG}\n" if result.lease.others else ""
    return heading + fitted(result.output[::-1], LONGEST_OUTPUT - len(heading))[::-1]
