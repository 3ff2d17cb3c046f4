"""The `Queue`: on-demand requests, on either backend."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from jobguard.model.errors import JobguardError
from jobguard.store.backend import Backend, Results, maybe_utc, stamp, utc
from jobguard.store.encode import fitted

LONGEST_PARAMETERS = 262_144
LONGEST_OUTPUT = 4000


class Lease(NamedTuple):
    """A claim on one attempt at a request."""

    request_id: int
    attempt: int
    method: str
    parameters: str
    last_attempt: bool


class Result(NamedTuple):
    lease: Lease
    succeeded: bool
    output: str | None = None


class Terms(NamedTuple):
    """How to claim the requests of a method."""

    method: str
    max_attempts: int = 1
    retry_seconds: int = 0
    lease_seconds: int = 60
    waived_pause: datetime | None = None
    """The end of a pause that `run-once` let this run past."""


class Ended(NamedTuple):
    """An attempt that did not succeed."""

    request_id: int
    method: str
    status: str
    output: str | None


class Request(NamedTuple):
    id: int
    job: str | None
    method: str
    status: Literal["pending", "running", "done", "failed"]
    attempts: int
    parameters: dict[str, Any]
    key: str | None
    submitted_by: str
    submitted_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    output: str | None


class Queue:
    """Each method is one round trip."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._claims: dict[tuple[str, Terms | None], Callable[..., Results]] = {}

    def submit(self, method: str, parameters: Mapping[str, Any] | None = None, key: str | None = None) -> int:
        """Record a request and, outside a transaction, wake its job."""
        text = _parameters_text(method, {} if parameters is None else parameters)
        results = self.backend.call("jobguard.submit", method=method, parameters=text, key=key)
        return int(results[-1][0]["request_id"])

    def wake(self, method: str, start_now: bool = False) -> None:
        self.backend.call("jobguard.wake", method=method, start_now=start_now)

    def sleep(self, job_id: str) -> dict[str, int]:
        """Switch the schedule off if no request is open. Returns how many are, by method."""
        rows = self.backend.call("jobguard.sleep", job_id=job_id, report=True)[-1]
        return {row["method"]: row["requests"] for row in rows}

    def next(self, job_id: str, terms: Terms | None, done: Result | None = None) -> tuple[bool, Lease | None]:
        """Finish one request and claim another. Returns whether the result was in time, and the claim."""
        call = self._claims.get((job_id, terms)) or self._prepare(job_id, terms)
        if done is None:
            results = call()
        else:
            output = done.output and fitted(done.output[::-1], LONGEST_OUTPUT)[::-1]
            ending = {"succeeded": None if done.succeeded else False, "output": output}
            results = call(done_id=done.lease.request_id, done_attempt=done.lease.attempt, **ending)
        row = results[-1][0]
        if row["id"] is None or terms is None:
            return bool(row["accepted"]), None
        lease = Lease(row["id"], row["attempts"], terms.method, row["parameters"], row["retry_seconds"] is None)
        return bool(row["accepted"]), lease

    def _prepare(self, job_id: str, terms: Terms | None) -> Callable[..., Results]:
        fixed: dict[str, Any] = {}
        if terms:
            fixed = terms._asdict() | {"waived_pause": terms.waived_pause and stamp(terms.waived_pause)}
        call = self._claims[job_id, terms] = self.backend.prepared("jobguard.next_request", job_id=job_id, **fixed)
        return call

    def renew(self, job_id: str, held: Iterable[Lease], lease_seconds: int) -> tuple[list[Ended], list[Lease]]:
        """Renew leases and end the job's expired ones. Returns what it ended, and the leases that were lost."""
        leases = {(each.request_id, each.attempt): each for each in held}
        listed = [{"id": request_id, "attempt": attempt} for request_id, attempt in leases]
        ended, kept = self.backend.call("jobguard.renew", job_id=job_id, held=listed, lease_seconds=lease_seconds)
        for row in kept:
            del leases[row["id"], row["attempt"]]
        return [Ended(row["id"], row["method"], row["status"], row["output"]) for row in ended], [*leases.values()]

    def retry(self, request_id: int) -> None:
        self.backend.call("jobguard.retry", request_id=request_id)

    def requests(
        self,
        most: int = 1000,
        *,
        request_id: int | None = None,
        job_id: str | None = None,
        method: str | None = None,
        status: str | None = None,
    ) -> list[Request]:
        """The newest requests that fit, oldest first."""
        rows = self.backend.call(
            "jobguard.read_requests", most=most, request_id=request_id, job_id=job_id, method=method, status=status
        )[0]
        return [
            Request(
                row["id"],
                row["job"],
                row["method"],
                row["status"],
                row["attempts"],
                json.loads(row["parameters"]),
                row["request_key"],
                row["submitted_by"],
                utc(row["submitted_at"]),
                maybe_utc(row["started_at"]),
                maybe_utc(row["finished_at"]),
                row["output"],
            )
            for row in reversed(rows)
        ]


def _parameters_text(method: str, parameters: object) -> str:
    if not isinstance(parameters, Mapping):
        raise JobguardError(f"The parameters for '{method}' are not a JSON object.")
    try:
        text = json.dumps(dict(parameters), ensure_ascii=False, allow_nan=False)
        text.encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise JobguardError(f"The parameters for '{method}' cannot be written as JSON: {error}.") from None
    if len(text) > LONGEST_PARAMETERS:
        raise JobguardError(f"The parameters for '{method}' are longer than {LONGEST_PARAMETERS:,} characters.")
    return text
