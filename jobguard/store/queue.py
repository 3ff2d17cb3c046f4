"""The `Queue`: on-demand requests, on either backend."""

import json
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.store.backend import Backend
from jobguard.store.encode import fitted, new_token
from jobguard.store.operations import Call
from jobguard.store.results import stamp

LONGEST_PARAMETERS = 262_144
LONGEST_OUTPUT = 4000
DEEPEST_PARAMETERS = 128
LARGEST_ID = 2**63 - 1
UNREADABLE = "(unreadable)"
"""The one parameter of a request whose JSON Python cannot read. Its value is that JSON."""
_RETRY_SECONDS = 1.0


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


class _Submitted(NamedTuple):
    request_id: int


class _OpenByMethod(NamedTuple):
    method: str
    requests: int


class _Claimed(NamedTuple):
    accepted: bool
    id: int | None
    attempts: int = 0
    retry_seconds: int | None = None
    parameters: str = ""


class _Renewed(NamedTuple):
    id: int
    attempt: int


class _RequestRow(NamedTuple):
    """A `Request` as it is stored."""

    id: int
    job: str | None
    method: str
    status: str
    attempts: int
    parameters: str
    request_key: str | None
    submitted_by: str
    submitted_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    output: str | None


class Queue:
    """Each method is one round trip."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def submit(self, method: str, parameters: Mapping[str, Any] | None = None, key: str | None = None) -> int:
        """Record a request and, outside a transaction, wake its job."""
        text = _parameters_text(method, {} if parameters is None else parameters)
        results = self.backend.call("jobguard.submit", method=method, parameters=text, key=key)
        return results.one(_Submitted).request_id

    def submit_together(self, method: str, parameters: Sequence[Mapping[str, Any]]) -> None:
        """Record requests in one transaction of their own, and wake nothing."""
        texts = [_parameters_text(method, each) for each in parameters]
        self.backend.run([Call("jobguard.submit", {"method": method, "parameters": text}) for text in texts])

    def wake(self, method: str, start_now: bool = False) -> None:
        self.backend.call("jobguard.wake", method=method, start_now=start_now)

    def sleep(self, job_id: str) -> dict[str, int]:
        """Switch the schedule off if no request is open. Returns how many are, by method."""
        rows = self.backend.call("jobguard.sleep", job_id=job_id, report=True).rows(_OpenByMethod)
        return {row.method: row.requests for row in rows}

    def next(
        self,
        job_id: str,
        terms: Terms | None,
        done: Result | None = None,
        patience: float = 0,
        may_claim: Callable[[], bool] = lambda: True,
    ) -> tuple[bool, Lease | None]:
        """Finish one request and claim another. Returns whether the result was in time, and the claim.

        It tries again for `patience` seconds while the server is away, or while a result is refused for any reason.
        `may_claim` is asked before each further try, since a window can close meanwhile.
        """
        arguments: dict[str, Any] = {"job_id": job_id, "token": new_token()}
        if terms:
            arguments |= terms._asdict() | {"waived_pause": terms.waived_pause and stamp(terms.waived_pause)}
        if done:
            arguments |= {"done_id": done.lease.request_id, "done_attempt": done.lease.attempt}
            arguments |= {"succeeded": done.succeeded, "output": done.output and _tail(done.output)}
        deadline = None
        while True:
            try:
                row = self.backend.call("jobguard.next_request", **arguments).one(_Claimed)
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
        lease = Lease(row.id, row.attempts, terms.method, row.parameters, row.retry_seconds is None)
        return row.accepted, lease

    def renew(self, job_id: str, held: Iterable[Lease], lease_seconds: int) -> tuple[list[Ended], list[Lease]]:
        """Renew leases and end the job's expired ones. Returns what it ended, and the leases that were lost."""
        leases = {(each.request_id, each.attempt): each for each in held}
        listed = [{"id": request_id, "attempt": attempt} for request_id, attempt in leases]
        results = self.backend.call("jobguard.renew", job_id=job_id, held=listed, lease_seconds=lease_seconds)
        for row in results.rows(_Renewed):
            del leases[row.id, row.attempt]
        return results.rows(Ended), [*leases.values()]

    def retry(self, request_id: int) -> None:
        if not 0 < request_id <= LARGEST_ID:
            raise JobguardError(f"There is no request {request_id} that you may see.")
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
        if request_id is not None and not 0 < request_id <= LARGEST_ID:
            return []
        rows = self.backend.call(
            "jobguard.read_requests", most=most, request_id=request_id, job_id=job_id, method=method, status=status
        ).rows(_RequestRow)
        return [_request(row) for row in reversed(rows)]


def _request(row: _RequestRow) -> Request:
    columns: dict[str, Any] = row._asdict() | {"parameters": _shown_parameters(row.parameters)}
    key = columns.pop("request_key")
    return Request(key=key, **columns)


def read_parameters(text: str) -> dict[str, Any]:
    """SQL Server takes JSON that Python does not: numbers of any size, nested to any depth."""
    try:
        parameters: dict[str, Any] = json.loads(text, parse_float=_finite)
    except (ValueError, RecursionError):
        raise JobguardError("Its parameters have a number that is too large, or are nested too deeply.") from None
    if _depth(parameters) > DEEPEST_PARAMETERS:
        raise JobguardError(f"Its parameters are nested more than {DEEPEST_PARAMETERS} deep.")
    return parameters


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while nested := [each for each in level if isinstance(each, dict | list)]:
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(text)
    return number


def _shown_parameters(text: str) -> dict[str, Any]:
    try:
        return read_parameters(text)
    except JobguardError:
        return {UNREADABLE: text}


def _tail(output: str) -> str:
    return fitted(output[::-1], LONGEST_OUTPUT)[::-1]


def _parameters_text(method: str, parameters: object) -> str:
    if not isinstance(parameters, Mapping):
        raise JobguardError(f"The parameters for '{method}' are not a JSON object.")
    try:
        text = json.dumps(dict(parameters), ensure_ascii=False, allow_nan=False)
        text.encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise JobguardError(f"The parameters for '{method}' cannot be written as JSON: {error}.") from None
    if _depth(dict(parameters)) > DEEPEST_PARAMETERS:
        raise JobguardError(f"The parameters for '{method}' are nested more than {DEEPEST_PARAMETERS} deep.")
    if len(text) > LONGEST_PARAMETERS:
        raise JobguardError(f"The parameters for '{method}' are longer than {LONGEST_PARAMETERS:,} characters.")
    return text
