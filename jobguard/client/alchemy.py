"""A `Client`'s link to a SQLAlchemy `Session` or `Connection`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Dialect
from sqlalchemy.orm import Session, scoped_session

from jobguard.client.links import DriverLink, Link, driver_link
from jobguard.store.requests import Requests

Owner = Session | Connection | scoped_session[Any]
OWNERS = (Session, Connection, scoped_session)


@dataclass
class _Wake:
    start_now: bool = False
    is_certain: bool = False
    in_savepoints: list[int] = field(default_factory=list)
    """Requests that the rollback of a savepoint may have taken away."""


_pending: dict[int, tuple[DriverLink, dict[str, _Wake]]] = {}
"""By the id of a driver's connection: the methods to wake when its transaction commits."""


class AlchemyLink(Link):
    def __init__(self, owner: Owner) -> None:
        self._owner = owner

    def requests(self) -> Requests:
        return self._driver()[1].requests()

    def join_transaction(self) -> bool:
        return self._driver()[1].join_transaction()

    def wake_after_commit(self, method: str, request_id: int, start_now: bool) -> None:
        connection, link = self._driver()
        _follow_transactions(connection.dialect)
        _, wakes = _pending.setdefault(id(connection.connection.dbapi_connection), (link, {}))
        wake = wakes.setdefault(method, _Wake())
        wake.start_now |= start_now
        if request_id and connection.in_nested_transaction():
            wake.in_savepoints.append(request_id)
        else:
            wake.is_certain = True

    def wake(self, method: str, start_now: bool) -> None:
        """Inside a transaction, it waits for the commit."""
        owner = self._owner() if isinstance(self._owner, scoped_session) else self._owner
        had_begun = owner.in_transaction()
        self.wake_after_commit(method, 0, start_now)
        if not had_begun:
            self.commit()

    def has_uncommitted(self) -> bool:
        return id(self._driver()[0].connection.dbapi_connection) in _pending

    def commit(self) -> None:
        self._owner.commit()

    def rollback(self) -> None:
        self._owner.rollback()

    @contextmanager
    def in_a_transaction(self) -> Iterator[None]:
        """It keeps the connection from going back to its pool until autocommit is as it was."""
        link = self._driver()[1]
        if link.join_transaction():
            yield
            return
        with link.in_a_transaction():
            yield

    def _driver(self) -> tuple[Connection, DriverLink]:
        """SQLAlchemy must know of the transaction, or its `commit` would do nothing."""
        connection = self._owner if isinstance(self._owner, Connection) else self._owner.connection()
        if not connection.in_transaction():
            connection.begin()
        driver = connection.connection.dbapi_connection
        return connection, _pending[id(driver)][0] if id(driver) in _pending else driver_link(driver)


def _follow_transactions(dialect: Dialect) -> None:
    """A `Connection`'s only event comes before the commit, and a `Session`'s also comes for commits that are none."""
    if "do_commit" not in vars(dialect):
        vars(dialect).update(do_commit=_then_wake(dialect.do_commit), do_rollback=_then_forget(dialect.do_rollback))


def _then_wake(do_commit: Callable[[Any], None]) -> Callable[[Any], None]:
    def commit(connection: Any) -> None:
        pending = _take_pending(connection)
        do_commit(connection)
        try:
            if pending:
                _wake(*pending)
        except Exception as error:  # The commit has succeeded, and must not seem to have failed.
            logging.getLogger("jobguard").warning("The job was not woken, so the sweep will start it: %s", error)

    return commit


def _then_forget(do_rollback: Callable[[Any], None]) -> Callable[[Any], None]:
    def rollback(connection: Any) -> None:
        _take_pending(connection)
        do_rollback(connection)

    return rollback


def _take_pending(connection: Any) -> tuple[DriverLink, dict[str, _Wake]] | None:
    return _pending.pop(id(getattr(connection, "dbapi_connection", connection)), None)


def _wake(link: DriverLink, wakes: dict[str, _Wake]) -> None:
    requests = link.requests()
    with link.autocommit():
        for method, wake in wakes.items():
            if wake.is_certain or any(requests.requests(1, request_id=each) for each in wake.in_savepoints):
                requests.wake(method, wake.start_now)
