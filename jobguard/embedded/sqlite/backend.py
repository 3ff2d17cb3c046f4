"""The SQLite backend."""

import re
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from jobguard.embedded.sqlite import (
    agent,
    archives,
    controls,
    decisions,
    identity,
    notices,
    overrides,
    reads,
    reports,
    requests,
    runs,
    steps,
    submitting,
    timetables,
    verdicts,
)
from jobguard.embedded.sqlite.migrations import migrate
from jobguard.embedded.sqlite.session import Row, RowSets, Session
from jobguard.model.errors import JobguardError
from jobguard.store.backend import SCHEMA_VERSION, Access, Backend, Returned
from jobguard.store.operations import Call, Operation, Sql, When
from jobguard.store.results import Results, ResultSet

Procedure = Callable[..., RowSets | None]


def refuse(db: Session, message: str, two: str = "") -> None:
    raise JobguardError(message.replace("{2}", two))


def deliver(db: Session) -> None:
    notices.deliver(db)


_OWN_TRANSACTIONS: list[Procedure] = [
    *(reads.snapshot, reads.read_access, reads.replica_role),
    *(reports.read_runs, reports.read_actions, reports.read_timeline),
    *(reads.read_job_names, reads.read_login, archives.read_archives, decisions.commit_decision, verdicts.verdict),
    *(submitting.submit, submitting.submit_many, submitting.wake, submitting.retry, submitting.read_clock),
    *(requests.sleep, requests.next_request, requests.renew),
    *(submitting.read_requests, controls.detach, controls.pause, controls.resume, controls.run_once),
    *(decisions.commit_decisions, identity.read_roster, steps.require_removable, timetables.check),
    *(refuse, deliver, notices.sweep_failed, Session.require_sysadmin),
]
_ONE_TRANSACTION: list[Procedure] = [
    *(steps.clear_header, steps.write_routes, controls.log_action, notices.mark_delivery),
    *(runs.start_run, runs.stop_run, timetables.write_timetable, submitting.cancel, requests.check_in),
    *(identity.adopt, steps.lock_unchanged, notices.add_notice, overrides.write_alert_note, overrides.recover_alerts),
    *(procedure for name, procedure in vars(agent).items() if name.startswith("sp_")),
]
_PROCEDURES = {each.__name__: (each, each in _ONE_TRANSACTION) for each in _OWN_TRANSACTIONS + _ONE_TRANSACTION}
_BUSY_SECONDS = 20
_OLDEST_SQLITE = (3, 35)


class Sqlite(Backend):
    def __init__(self, connection: sqlite3.Connection) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise JobguardError(
                f"The embedded Agent needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
                "Use a Python with a newer one. Guarding a real server needs no SQLite."
            )
        self.session = Session(connection)
        migrate(self.session)

    @classmethod
    def new(cls, timezone: str = "UTC") -> Self:
        """An empty Agent in memory."""
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.executescript(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
        connection.execute("UPDATE server SET timezone = ?", (timezone,))
        connection.execute("UPDATE jobguard_settings SET timezone = ?, schema_version = ?", (timezone, SCHEMA_VERSION))
        return cls(connection)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        try:
            address = f"{Path(path).absolute().as_uri()}?mode=rw"
            connection = sqlite3.connect(
                address, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            connection.execute("PRAGMA synchronous = NORMAL")
            return cls(connection)
        except sqlite3.Error as error:
            raise JobguardError(
                f"{path} is not an embedded Agent ({error}). Make one with `jobguard simulate SCENARIO --keep FILE`."
            ) from None

    def save(self, path: str | Path) -> None:
        """Write this Agent to a file. Its clock goes on from the real time, or from its own if that is later."""
        ahead = max(0.0, (self.session.clock() - datetime.now(UTC)).total_seconds())
        try:
            with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as copy:
                tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
                if tables and "jobguard_settings" not in tables:
                    raise JobguardError(f"{path} is some other database, so it is left alone. Choose another file.")
                self.session.connection.backup(copy)
                copy.execute("UPDATE server SET seconds_ahead = ?", (ahead,))
                copy.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            raise JobguardError(f"The Agent cannot be saved as {path}: {error}.") from None

    def set_clock(self, now: datetime) -> None:
        """Stop this connection's clock at an instant."""
        self.session.clock = lambda: now

    def call(self, procedure: str, /, **arguments: Any) -> Results:
        function, wrapped = _PROCEDURES[procedure.partition(".")[2].strip("[]")]
        given = {name: value for name, value in arguments.items() if value is not None}
        with _plain_errors(), self.session.transaction() if wrapped else nullcontext():
            return Results([_result_set(rows) for rows in function(self.session, **given) or ()])

    def run(self, operations: Sequence[Operation]) -> None:
        with _plain_errors(), self.session.transaction():
            for operation in operations:
                match operation:
                    case Sql():
                        self.change(operation)
                    case When(condition, then):
                        if self._value(condition):
                            self.run(then)
                    case Call(procedure, arguments):
                        self.call(procedure, **{name: self._value(each) for name, each in arguments.items()})

    def read(self, select: Sql) -> Results:
        with _plain_errors():
            return Results([_result_set(self.session.rows(_in_sqlite(select.text), *select.parameters))])

    def change(self, *statements: Sql) -> list[int]:
        with _plain_errors():
            return [self.session.change(_in_sqlite(each.text), *each.parameters) for each in statements]

    def _value(self, value: object) -> object:
        if not isinstance(value, Sql):
            return value
        return self.session.value(f"SELECT {_in_sqlite(value.text)}", *value.parameters)

    def query(self, sql: str, *parameters: object, keep: int | None = None) -> list[dict[str, Any]]:
        try:
            rows = self.session.execute(_in_sqlite(sql), parameters)
            return [dict(row) for row in deque(rows, maxlen=keep)] if rows.description else []
        except sqlite3.Error as error:
            raise JobguardError(f"The embedded Agent, which is SQLite, cannot run this SQL: {error}.") from error

    def run_procedure(self, procedure: str, arguments: Mapping[str, object]) -> Returned:
        raise JobguardError(f"The embedded Agent, which is SQLite, cannot run the procedure {procedure}.")

    def grant(self, grants: Sequence[Access]) -> None:
        self.session.require_sysadmin("Granting")
        self.session.connection.executemany("INSERT OR IGNORE INTO access VALUES (?, ?, ?)", grants)

    def installed_version(self) -> int:
        return int(self.session.value("SELECT schema_version FROM jobguard_settings"))

    def install(self, configure: Sequence[Operation]) -> None:
        with self.session.transaction():
            self.session.require_sysadmin("Installing jobguard")
            self.run(configure)
            self.session.change("UPDATE jobguard_settings SET schema_version = ?", SCHEMA_VERSION)

    def uninstall(self, release: Sequence[Operation]) -> None:
        """The embedded Agent keeps its tables, empty."""
        with self.session.transaction():
            self.run(release)
            for (table,) in self.session.rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
                if table.startswith("jobguard_") and table != "jobguard_settings":
                    self.session.change(f"DELETE FROM {table}")

    def timezone(self) -> str:
        return self.session.zone.key

    def another(self, query_seconds: int) -> Self:
        other = self.open(self.session.path)
        other.session.login, other.session.clock = self.session.login, self.session.clock
        return other

    def cancel(self) -> None:
        self.session.connection.interrupt()

    def abandon(self) -> None:
        self.cancel()

    def close(self) -> None:
        self.session.connection.close()


@lru_cache(maxsize=256)
def _in_sqlite(sql: str) -> str:
    """The little of T-SQL that operations use: three-part names, lock hints, and TOP in a subquery."""
    sql = sql.replace("msdb.dbo.", "").replace("msdb.jobguard.", "jobguard_").replace("jobguard.", "jobguard_")
    sql = re.sub(r" WITH \([A-Z, ]+\)", "", sql)
    return re.sub(r"\(\s*SELECT TOP \((\d+)\) ([^()]*)\)", r"(SELECT \2 LIMIT \1)", sql)


def _result_set(rows: list[Row]) -> ResultSet:
    columns = tuple(rows[0].keys()) if rows else ()
    return ResultSet(columns, [tuple(row.values()) if isinstance(row, dict) else row for row in rows])


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise JobguardError(f"The embedded Agent's file cannot be used: {error}.") from error
