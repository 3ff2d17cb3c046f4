"""`Client`."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import Any, get_args

from jobguard.client.links import Link, driver_link
from jobguard.model.errors import JobguardError
from jobguard.store.requests import Length, Request, RequestId, Status, Timing, wait_for


class Client:
    """Submits requests on the application's own connection, inside its own transaction.

    The connection is pyodbc's, to any database of the instance; sqlite3's, to an embedded Agent's file; or a
    SQLAlchemy `Session` or `Connection` on either. With autocommit, `submit` also wakes the job. Otherwise the job is
    woken after `commit`, or after any commit of SQLAlchemy's.
    """

    def __init__(self, connection: Any) -> None:
        self._link = _link_to(connection)

    def submit(
        self,
        method: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        start_now: bool = False,
        at: datetime | None = None,
        delay: Length | None = None,
        priority: int = 0,
        coalesce: str | None = None,
    ) -> RequestId:
        """Record a request and return its id.

        A `key` that the method has seen before adds nothing, and neither does a `coalesce` name while your request
        of that name is pending. `start_now` starts the job once the request is committed, without waiting for its
        schedule. An `at` with no time zone is on the server's clock.
        """
        in_transaction = self._link.join_transaction()
        request_id = self._link.requests().submit(method, parameters, key, Timing(at, delay, priority), coalesce)
        if in_transaction:
            self._link.wake_after_commit(method, request_id, start_now)
        elif start_now:
            self._link.requests().wake(method, start_now=True)
        return request_id

    def submit_many(
        self,
        method: str,
        parameters: Iterable[Mapping[str, Any]],
        *,
        start_now: bool = False,
        at: datetime | None = None,
        delay: Length | None = None,
        priority: int = 0,
    ) -> list[int]:
        """Record a request for each of the parameters, all or none, and return their ids in the same order."""
        with nullcontext() if self._link.join_transaction() else self.transaction():
            ids = self._link.requests().submit_many(method, parameters, Timing(at, delay, priority))
            if ids:
                self._link.wake_after_commit(method, ids[0], start_now)
        return ids

    def cancel(self, request_id: int) -> None:
        """End a pending request, or have a running one stopped."""
        self._link.join_transaction()
        self._link.requests().cancel(request_id)

    def retry(self, request_id: int) -> None:
        """Give a failed or cancelled request its attempts afresh."""
        in_transaction = self._link.join_transaction()
        self._link.requests().retry(request_id)
        if in_transaction:
            self._link.wake_after_commit(self.request(request_id).method, request_id, start_now=False)

    def commit(self) -> None:
        """Commit the connection, then wake the jobs. If waking raises, the requests are safe, and wait for a sweep."""
        self._link.commit()

    def rollback(self) -> None:
        self._link.rollback()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """`commit` at the end of the block, or `rollback` if it raises."""
        with self._link.in_a_transaction():
            try:
                yield
            except BaseException:
                self.rollback()
                raise
            self.commit()

    def wake(self, method: str, *, start_now: bool = False) -> None:
        """For code that commits a driver's connection by other means. Call it straight after that commit.

        Inside a transaction it raises, and leaves that transaction as it is.
        """
        self._link.wake(method, start_now)

    def request(self, request_id: int) -> Request:
        return self._link.requests().request(request_id)

    def requests(self, *, method: str | None = None, status: Status | None = None, most: int = 1000) -> list[Request]:
        """The newest requests that you may see, oldest first."""
        if status not in (None, *get_args(Status)):
            raise JobguardError(f"A request's status is one of {', '.join(get_args(Status))}, not {status!r:.60}.")
        return self._link.requests().requests(max(0, min(most, 2**31 - 1)), method=method, status=status)

    def wait(self, request_id: int, timeout: Length | None = None) -> Request:
        """The request once it is done, failed or cancelled. Raises `StillOpenError` when `timeout` passes."""
        if self._link.has_uncommitted():
            raise JobguardError(f"Commit before waiting for request {request_id}: no drain sees it until then.")
        return wait_for(lambda: self.request(request_id), timeout)


def _link_to(connection: Any) -> Link:
    if isinstance(connection, Link):
        return connection
    if "sqlalchemy" in sys.modules:
        from jobguard.client.alchemy import OWNERS, AlchemyLink

        if isinstance(connection, OWNERS):
            return AlchemyLink(connection)
    return driver_link(connection)
