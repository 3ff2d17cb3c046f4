"""The application's side of an on-demand job."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jobguard.model.errors import JobguardError
from jobguard.store.queue import Queue, Request

if TYPE_CHECKING:
    import pyodbc

__all__ = ["Client", "JobguardError", "Request"]


class Client:
    """Submits requests on the application's own connection, inside its own transaction.

    The connection is pyodbc's, to any database of the instance, or sqlite3's, to an embedded Agent's file.
    With autocommit, `submit` also wakes the job. Otherwise a request is part of the open transaction, and
    `commit` wakes the job afterwards.
    """

    def __init__(self, connection: "pyodbc.Connection | sqlite3.Connection") -> None:
        self._connection = connection
        self._to_wake: dict[str, bool] = {}
        self._isolation_level: int | None = None
        if isinstance(connection, sqlite3.Connection):
            from jobguard.embedded.sqlite.backend import Sqlite

            self._queue = Queue(Sqlite(connection))
        else:
            from jobguard.store.msdb.backend import Msdb

            self._queue = Queue(Msdb(connection))

    def submit(
        self,
        method: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        start_now: bool = False,
    ) -> int:
        """Record a request and return its id.

        A `key` that the method has seen before adds nothing, and returns the earlier id. `start_now` starts
        the job once the request is committed, without waiting for its schedule.
        """
        deferred = self._join_transaction()
        if deferred and not self._to_wake:
            self._note_isolation_level()
        request_id = self._queue.submit(method, parameters, key)
        if deferred:
            self._to_wake[method] = start_now or self._to_wake.get(method, False)
        elif start_now:
            self._queue.wake(method, start_now=True)
        return request_id

    def commit(self) -> None:
        """Commit the connection, then wake the jobs. If waking raises, the requests are safe, and wait for a sweep."""
        self._connection.commit()
        to_wake, self._to_wake = self._to_wake, {}
        for method, start_now in to_wake.items():
            self._wake(method, start_now)

    def rollback(self) -> None:
        self._to_wake = {}
        self._connection.rollback()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """`commit` at the end of the block, or `rollback` if it raises."""
        with self._autocommit(False):
            try:
                yield
            except BaseException:
                self.rollback()
                raise
            self.commit()

    def wake(self, method: str, *, start_now: bool = False) -> None:
        """For code that commits by other means, such as an ORM. Call it straight after that commit.

        Inside a transaction it raises, and leaves that transaction as it is.
        """
        if self._in_transaction():
            raise JobguardError(
                "The connection is in a transaction, which waking would commit. Call wake straight after the "
                "commit, or use Client.commit. The next sweep wakes the job for any request that is committed."
            )
        self._to_wake.pop(method, None)
        self._wake(method, start_now)

    def request(self, request_id: int) -> Request:
        """How a committed request stands."""
        if not (found := self._queue.requests(1, request_id=request_id)):
            raise JobguardError(f"There is no request {request_id} that you may see.")
        return found[0]

    def _wake(self, method: str, start_now: bool) -> None:
        with self._autocommit(True):
            self._queue.wake(method, start_now)

    def _in_transaction(self) -> bool:
        connection = self._connection
        if isinstance(connection, sqlite3.Connection):
            return connection.in_transaction
        from jobguard.store.msdb import driver

        level = self._isolation_level or driver.READ_COMMITTED
        return not connection.autocommit and driver.in_transaction(connection, level)

    def _note_isolation_level(self) -> None:
        """`wake` needs it, and could not ask without beginning a transaction."""
        if not isinstance(self._connection, sqlite3.Connection):
            from jobguard.store.msdb import driver

            self._isolation_level = driver.isolation_level(self._connection)

    def _join_transaction(self) -> bool:
        connection = self._connection
        if not isinstance(connection, sqlite3.Connection):
            return not connection.autocommit
        if connection.isolation_level is not None and not connection.in_transaction:
            connection.execute("BEGIN IMMEDIATE")
        return connection.in_transaction

    @contextmanager
    def _autocommit(self, on: bool) -> Iterator[None]:
        connection = self._connection
        if isinstance(connection, sqlite3.Connection):
            if not on and not connection.in_transaction:
                connection.execute("BEGIN IMMEDIATE")
            yield
        elif connection.autocommit == on:
            yield
        else:
            connection.autocommit = on
            try:
                yield
            finally:
                connection.autocommit = not on
