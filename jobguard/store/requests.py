"""`Requests`: what a submitter does, on either backend."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple, Self

from jobguard.model.durations import format_duration, parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.times import instant
from jobguard.store.backend import Backend
from jobguard.store.decode import server_zone
from jobguard.store.parameters import parameters_text, shown_parameters, shown_result
from jobguard.store.results import stamp

Status = Literal["pending", "running", "done", "failed", "cancelled"]
Length = timedelta | str
LARGEST_ID, MOST_PRIORITY = 2**63 - 1, 2**31 - 1
_MOST_AT_ONCE, _MOST_CHARACTERS_AT_ONCE = 1000, 4_000_000
"""SQL Server would lock the whole table for a statement of 5,000 rows."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


class StillOpenError(JobguardError, TimeoutError):
    """The time for waiting has passed. The request itself goes on."""


class RequestId(int):
    """A request's id. `is_new` is false if its key or its coalesce name led to an earlier request."""

    is_new: bool

    @classmethod
    def of(cls, number: int, *, is_new: bool) -> Self:
        request_id = cls(number)
        request_id.is_new = is_new
        return request_id


class Request(NamedTuple):
    id: int
    job: str | None
    method: str
    status: Status
    attempts: int
    parameters: dict[str, Any]
    key: str | None
    submitted_by: str
    submitted_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    output: str | None
    priority: int = 0
    not_before: datetime | None = None
    coalesce: str | None = None
    progress: str | None = None
    result: Any = None


class Timing(NamedTuple):
    """When a request is to run, and before which others. A time with no zone is on the server's clock."""

    at: datetime | None = None
    delay: Length | None = None
    priority: int = 0


_AT_ONCE = Timing()


class _Submitted(NamedTuple):
    request_id: int
    is_new: bool = True


class _Clock(NamedTuple):
    utc: datetime
    offset_minutes: int
    timezone: str | None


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
    priority: int
    not_before: datetime | None
    coalesce_name: str | None
    progress: str | None
    result: str | None


class Requests:
    """Each method is one round trip, unless it says otherwise."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def submit(
        self,
        method: str,
        parameters: Mapping[str, Any] | None = None,
        key: str | None = None,
        timing: Timing = _AT_ONCE,
        coalesce: str | None = None,
    ) -> RequestId:
        """Record a request and, outside a transaction, wake its job."""
        text = parameters_text(method, {} if parameters is None else parameters)
        arguments = self._arguments(timing) | {"method": method, "parameters": text, "key": key, "coalesce": coalesce}
        row = self.backend.call("jobguard.submit", **arguments).one(_Submitted)
        return RequestId.of(row.request_id, is_new=row.is_new)

    def submit_many(self, method: str, parameters: Iterable[Mapping[str, Any]], timing: Timing = _AT_ONCE) -> list[int]:
        """A round trip for each thousand, so call it in a transaction."""
        if isinstance(parameters, Mapping | str):
            raise JobguardError(f"Many requests for '{method}' need a list, with the parameters of each.")
        texts, ids = [parameters_text(method, each) for each in parameters], []
        arguments = self._arguments(timing) | {"method": method, "report": True}
        for some in _in_portions(texts):
            rows = self.backend.call("jobguard.submit_many", parameters=f"[{','.join(some)}]", **arguments)
            ids += [row.request_id for row in rows.rows(_Submitted)]
        return ids

    def wake(self, method: str, start_now: bool = False) -> None:
        self.backend.call("jobguard.wake", method=method, start_now=start_now)

    def retry(self, request_id: int) -> None:
        self.backend.call("jobguard.retry", request_id=_possible(request_id))

    def cancel(self, request_id: int) -> None:
        self.backend.call("jobguard.cancel", request_id=_possible(request_id))

    def request(self, request_id: int) -> Request:
        if not (found := self.requests(1, request_id=_possible(request_id))):
            raise _unknown(request_id)
        return found[0]

    def requests(
        self,
        most: int = 1000,
        *,
        request_id: int | None = None,
        job_id: str | None = None,
        method: str | None = None,
        status: str | None = None,
        least_id: int | None = None,
    ) -> list[Request]:
        """The newest requests that fit, oldest first."""
        if request_id is not None and not 0 < request_id <= LARGEST_ID:
            return []
        rows = self.backend.call(
            "jobguard.read_requests",
            most=most,
            request_id=request_id,
            job_id=job_id,
            method=method,
            status=status,
            least_id=least_id,
        ).rows(_RequestRow)
        return [_request(row) for row in reversed(rows)]

    def _arguments(self, timing: Timing) -> dict[str, Any]:
        at, delay, priority = timing
        if not isinstance(priority, int) or abs(priority) > MOST_PRIORITY:
            raise JobguardError(f"A priority is a whole number from -{MOST_PRIORITY:,} to {MOST_PRIORITY:,}.")
        if at is not None and not (isinstance(at, datetime) and 1990 <= at.year <= 9000):
            raise JobguardError(f"A request's time is a datetime of the years 1990 to 9000, not {at!r:.60}.")
        if at is not None and at.utcoffset() is None:
            clock = self.backend.call("jobguard.read_clock").one(_Clock)
            at = instant(at, server_zone(clock.timezone, clock.utc, timedelta(minutes=clock.offset_minutes)))
        seconds = None if delay is None else math.ceil(_length(delay, "delay").total_seconds())
        return {"at_utc": at and stamp(at), "delay_seconds": seconds, "priority": priority or None}


def wait_for(look: Callable[[], Request], timeout: Length | None) -> Request:
    """Looks again and again, at most a second apart, until the request has ended."""
    longest = None if timeout is None else _length(timeout, "timeout")
    deadline, seconds = time.monotonic() + (math.inf if longest is None else longest.total_seconds()), _FIRST_PAUSE
    while (request := look()).finished_at is None:
        left = deadline - time.monotonic()
        if longest is not None and left <= 0:
            raise StillOpenError(f"Request {request.id} is still {request.status} after {format_duration(longest)}.")
        time.sleep(min(seconds, left))
        seconds = min(2 * seconds, _LONGEST_PAUSE)
    return request


def _length(value: Length, what: str) -> timedelta:
    try:
        length = value if isinstance(value, timedelta) else parse_duration(str(value))
    except ValueError as error:
        raise JobguardError(f"The {what} {value!r:.60} {error}.") from None
    if not timedelta() <= length <= timedelta(days=3660):
        raise JobguardError(f"A {what} is from zero to ten years.")
    return length


def _in_portions(texts: list[str]) -> Iterator[list[str]]:
    portion: list[str] = []
    characters = 0
    for text in texts:
        if len(portion) == _MOST_AT_ONCE or characters > _MOST_CHARACTERS_AT_ONCE:
            yield portion
            portion, characters = [], 0
        portion.append(text)
        characters += len(text)
    yield portion


def _possible(request_id: int) -> int:
    if not isinstance(request_id, int):
        raise JobguardError(f"A request's id is an int, and {request_id!r:.60} is a {type(request_id).__name__}.")
    if not 0 < request_id <= LARGEST_ID:
        raise _unknown(request_id)
    return int(request_id)


def _unknown(request_id: int) -> JobguardError:
    return JobguardError(f"There is no request {request_id} that you may see.")


def _request(row: _RequestRow) -> Request:
    columns: dict[str, Any] = row._asdict()
    columns |= {"parameters": shown_parameters(row.parameters), "result": shown_result(row.result)}
    return Request(key=columns.pop("request_key"), coalesce=columns.pop("coalesce_name"), **columns)
