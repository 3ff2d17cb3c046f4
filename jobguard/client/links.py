"""How a `Client` uses each kind of connection: whose transaction a request joins, and when its job is woken."""

import sqlite3
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from jobguard.model.errors import JobguardError
from jobguard.store.backend import Backend
from jobguard.store.requests import Requests

if TYPE_CHECKING:
    import pyodbc


class Link(ABC):
    @abstractmethod
    def requests(self) -> Requests:
        """On the connection as it is now."""

    @abstractmethod
    def join_transaction(self) -> bool:
        """Before a write. Returns whether it will be part of a transaction that the application ends."""

    @abstractmethod
    def wake_after_commit(self, method: str, request_id: int, start_now: bool) -> None: ...

    @abstractmethod
    def wake(self, method: str, start_now: bool) -> None: ...

    @abstractmethod
    def has_uncommitted(self) -> bool:
        """Whether it has recorded a request that is not yet committed."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def rollback(self) -> None: ...

    @abstractmethod
    def in_a_transaction(self) -> AbstractContextManager[None]:
        """Switches autocommit off for a block."""


class DriverLink(Link):
    """To a connection of pyodbc or sqlite3. Neither tells of a commit, so only its own `commit` can wake."""

    def __init__(self, connection: "pyodbc.Connection | sqlite3.Connection", backend: Backend) -> None:
        self._connection, self._requests = connection, Requests(backend)
        self._to_wake: dict[str, bool] = {}

    def requests(self) -> Requests:
        return self._requests

    def wake_after_commit(self, method: str, request_id: int, start_now: bool) -> None:
        self._to_wake[method] = start_now or self._to_wake.get(method, False)

    def wake(self, method: str, start_now: bool) -> None:
        if self._has_begun():
            raise JobguardError(
                "The connection is in a transaction, which waking would commit. Call wake straight after the "
                "commit, or use Client.commit. The next sweep wakes the job for any request that is committed."
            )
        self._to_wake.pop(method, None)
        with self.autocommit():
            self._requests.wake(method, start_now)

    def has_uncommitted(self) -> bool:
        return bool(self._to_wake) and self._has_begun()

    def commit(self) -> None:
        self._connection.commit()
        to_wake, self._to_wake = self._to_wake, {}
        for method, start_now in to_wake.items():
            with self.autocommit():
                self._requests.wake(method, start_now)

    def rollback(self) -> None:
        self._to_wake = {}
        self._connection.rollback()

    @abstractmethod
    def autocommit(self) -> AbstractContextManager[None]:
        """Switches it on for a block. No transaction may be open."""

    @abstractmethod
    def _has_begun(self) -> bool: ...


class OdbcLink(DriverLink):
    _connection: "pyodbc.Connection"

    def __init__(self, connection: "pyodbc.Connection") -> None:
        from jobguard.store.msdb.backend import Msdb

        super().__init__(connection, Msdb(connection))
        self._isolation_level: int | None = None

    def join_transaction(self) -> bool:
        return not self._connection.autocommit

    def wake_after_commit(self, method: str, request_id: int, start_now: bool) -> None:
        from jobguard.store.msdb import driver

        if not self._to_wake:  # `wake` needs it, and could not ask without beginning a transaction.
            self._isolation_level = driver.isolation_level(self._connection)
        super().wake_after_commit(method, request_id, start_now)

    def autocommit(self) -> AbstractContextManager[None]:
        return self._autocommit(on=True)

    def in_a_transaction(self) -> AbstractContextManager[None]:
        return self._autocommit(on=False)

    @contextmanager
    def _autocommit(self, *, on: bool) -> Iterator[None]:
        if self._connection.autocommit == on:
            yield
            return
        self._connection.autocommit = on
        try:
            yield
        finally:
            self._connection.autocommit = not on

    def _has_begun(self) -> bool:
        from jobguard.store.msdb import driver

        level = self._isolation_level or driver.READ_COMMITTED
        return not self._connection.autocommit and driver.in_transaction(self._connection, level)


class SqliteLink(DriverLink):
    _connection: sqlite3.Connection

    def __init__(self, connection: sqlite3.Connection, backend: Backend | None = None) -> None:
        from jobguard.embedded.sqlite.backend import Sqlite

        try:
            super().__init__(connection, backend or Sqlite(connection))
        except sqlite3.Error as error:
            raise JobguardError(f"This SQLite database is not an embedded Agent ({error}).") from None

    def join_transaction(self) -> bool:
        if self._connection.isolation_level is not None and not self._connection.in_transaction:
            self._connection.execute("BEGIN IMMEDIATE")
        return self._connection.in_transaction

    @contextmanager
    def autocommit(self) -> Iterator[None]:
        yield

    @contextmanager
    def in_a_transaction(self) -> Iterator[None]:
        if not self._connection.in_transaction:
            self._connection.execute("BEGIN IMMEDIATE")
        yield

    def _has_begun(self) -> bool:
        return self._connection.in_transaction


def driver_link(connection: Any) -> DriverLink:
    if isinstance(connection, sqlite3.Connection):
        return SqliteLink(connection)
    if "pyodbc" in sys.modules and isinstance(connection, sys.modules["pyodbc"].Connection):
        return OdbcLink(connection)
    kind = f"{type(connection).__module__}.{type(connection).__qualname__}".removeprefix("builtins.")
    raise JobguardError(
        "A Client needs an open pyodbc connection, or a SQLAlchemy Session or Connection that uses pyodbc "
        f"and is not async. This is a {kind}."
    )
