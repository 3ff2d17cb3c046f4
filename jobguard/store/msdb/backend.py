"""The msdb backend."""

import json
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

import pyodbc

from jobguard.model.errors import JobguardError
from jobguard.store.backend import Access, Backend, Returned
from jobguard.store.msdb.connect import REFUSAL, error_parts, plain
from jobguard.store.msdb.driver import is_microsoft, read_every_type, switch_pooling_off
from jobguard.store.operations import Operation, Sql
from jobguard.store.results import Results, ResultSet
from jobguard.store.rows import Scalar

T = TypeVar("T")
_LOGIN_SECONDS = 6
_TRIES, _RETRY_WITHIN_SECONDS = 4, 10
_TRANSIENT = {1205, 51205, 14258}
"""A deadlock, one on jobguard's own locks, and an Agent that is starting."""
_AGENT_DECLINED = 22022
_LONGEST_SHORT_TEXT = 1000
"""Characters that pyodbc is sure to bind as nvarchar. Longer text becomes ntext, which some collations reject."""
_ALL_ROWS, _MOST_ROW_DATA = 2**31 - 1, 1_000_000
_RETURN_CODE = "jobguard_return_code"
# A call that lost its connection may have committed, so only these are made again.
_REPEATABLE = {
    "snapshot",
    "commit_decision",
    "commit_decisions",
    "adopt",
    "read_roster",
    "replica_role",
    "renew",
    "check_in",
    "sleep",
    "wake",
    "read_requests",
    "read_job_names",
}
_ZONE_QUERIES = (
    "SELECT CURRENT_TIMEZONE_ID() AS name;",
    r"""DECLARE @name nvarchar(128);
    EXEC master.sys.xp_regread N'HKEY_LOCAL_MACHINE', N'SYSTEM\CurrentControlSet\Control\TimeZoneInformation',
        N'TimeZoneKeyName', @name OUTPUT;
    SELECT @name AS name;""",
)


class Msdb(Backend):
    def __init__(self, connection: str | pyodbc.Connection, query_seconds: int = 300) -> None:
        """Connect on first use, or borrow an application's connection and leave its transaction alone."""
        self._target, self._query_seconds = connection, query_seconds
        self._cursor: pyodbc.Cursor | None = None
        self._cancelling = threading.Lock()

    def call(self, procedure: str, /, **arguments: Any) -> Results:
        given = {name: value for name, value in arguments.items() if value is not None}
        values = [json.dumps(each) if isinstance(each, (list, dict)) else each for each in given.values()]
        sql = f"EXEC msdb.{procedure} " + ", ".join(f"@{name} = ?" for name in given)
        if procedure == "jobguard.submit":
            outputs = "@request_id = @id OUTPUT, @is_new = @new OUTPUT"
            sql = f"DECLARE @id bigint, @new bit; {sql}, {outputs}; SELECT @id AS request_id, @new AS is_new"
        repeatable = procedure.removeprefix("jobguard.") in _REPEATABLE
        starts_or_stops = "start_now" in given or procedure in ("jobguard.start_run", "jobguard.stop_run")
        return self._retrying(lambda: self._execute(sql, values, starts_or_stops=starts_or_stops), repeatable)

    def run(self, operations: Sequence[Operation]) -> None:
        from jobguard.store.msdb.script import transaction

        self.batches([transaction(operations)])

    def read(self, select: Sql) -> Results:
        return self._retrying(lambda: self._execute(select.text, select.parameters), repeatable=True)

    def change(self, *statements: Sql) -> list[int]:
        text = "\n".join(f"{each.text}; SELECT @@ROWCOUNT AS answer;" for each in statements)
        parameters = [value for each in statements for value in each.parameters]
        return [row.answer or 0 for row in self.read(Sql(text, parameters)).rows(Scalar)]

    def query(self, sql: str, *parameters: object, keep: int | None = None) -> list[dict[str, Any]]:
        def read(cursor: pyodbc.Cursor, names: tuple[str, ...]) -> ResultSet:
            return ResultSet(names, cursor.fetchall() if keep is None else deque(cursor, maxlen=keep))

        sets = self._of_a_user(lambda: self._execute(sql, parameters, read=read)).sets
        columns, rows = sets[-1] if sets else ((), ())
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def run_procedure(self, procedure: str, arguments: Mapping[str, object]) -> Returned:
        call = f"EXEC @code = {procedure} {', '.join(f'@{name} = ?' for name in arguments)};"
        sql = f"DECLARE @code int; {call} SELECT @code AS {_RETURN_CODE};"
        *sets, code = self._of_a_user(lambda: self._execute(sql, [*arguments.values()], read=_read_some)).sets
        last = sets[-1] if sets else None
        if last and not last.columns:
            return Returned(int(code.rows[0][0]), why_no_rows=last.rows[0][0])
        return Returned(int(code.rows[0][0]), last)

    def _of_a_user(self, execute: Callable[[], Results]) -> Results:
        """For SQL that is not jobguard's own: it is never repeated, and its errors are given as they are."""
        try:
            return execute()
        except pyodbc.Error as error:
            unconnected = self._cursor is None
            self.close()
            raise (plain(error) if unconnected else JobguardError(error_parts(error)[2])) from error

    def batches(self, batches: Sequence[str]) -> None:
        def execute() -> None:
            for batch in ("USE msdb;", *batches):
                self._execute(batch, ())

        self._retrying(execute, repeatable=False)

    def grant(self, grants: Sequence[Access]) -> None:
        from jobguard.store.msdb.script import granting

        self.batches([granting(grant) for grant in grants])

    def installed_version(self) -> int | None:
        if self.query("SELECT OBJECT_ID(N'msdb.jobguard.settings') AS id;")[0]["id"] is None:
            return None
        return int(self.query("SELECT schema_version FROM msdb.jobguard.settings;")[0]["schema_version"])

    def install(self, configure: Sequence[Operation]) -> None:
        from jobguard.store.msdb.schema import installing

        self.batches(installing(configure))

    def uninstall(self, release: Sequence[Operation]) -> None:
        from jobguard.store.msdb.schema import uninstalling

        self.batches(uninstalling(release))

    def timezone(self) -> str | None:
        for sql in _ZONE_QUERIES:
            with suppress(JobguardError):
                return self.query(sql)[0]["name"] or None
        return None

    def another(self, query_seconds: int) -> Self:
        return type(self)(self._target, query_seconds)

    def cancel(self) -> None:
        cursor, cancelling = self._cursor, self._cancelling

        def send(cursor: pyodbc.Cursor) -> None:
            with suppress(pyodbc.Error):
                cursor.cancel()
            cancelling.release()

        # The driver waits for the server to agree, which takes as long as the rollback does.
        if cursor and cancelling.acquire(blocking=False):
            threading.Thread(target=send, args=(cursor,), daemon=True).start()

    def abandon(self) -> None:
        self.cancel()
        self._cursor, self._cancelling = None, threading.Lock()

    def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor:
            # The driver crashes if a connection is closed while a cancel is under way.
            with self._cancelling, suppress(pyodbc.Error):
                (cursor.connection if isinstance(self._target, str) else cursor).close()

    def _retrying(self, attempt: Callable[[], T], repeatable: bool) -> T:
        deadline = time.monotonic() + _RETRY_WITHIN_SECONDS
        tries = _TRIES if isinstance(self._target, str) else 1
        for number in range(1, tries + 1):
            try:
                return attempt()
            except pyodbc.Error as error:
                state, numbers, _ = error_parts(error)
                cut = state.startswith("08") and (repeatable or self._cursor is None)
                self._recover(refused=REFUSAL in numbers)
                transient = cut or state == "40001" or numbers & _TRANSIENT
                if not transient or number == tries or time.monotonic() > deadline:
                    raise plain(error) from error
                time.sleep(0.05 * 3**number)
        raise AssertionError("unreachable")

    def _recover(self, refused: bool) -> None:
        """End whatever transaction and locks a failed call left behind on a connection of our own."""
        if refused and isinstance(self._target, str):
            with suppress(pyodbc.Error):
                self._execute("IF @@TRANCOUNT > 0 ROLLBACK; SET XACT_ABORT OFF;", ())
                return
        self.close()

    def _execute(
        self,
        sql: str,
        parameters: Sequence[object],
        starts_or_stops: bool = False,
        read: Callable[[pyodbc.Cursor, tuple[str, ...]], ResultSet] | None = None,
    ) -> Results:
        """Read every result set, because an error that follows one only surfaces after it.

        `read` is for a user's SQL, of whose result sets only the last two are kept.
        """
        cursor = self._cursor or self._connect()
        sets: list[ResultSet] = []
        try:
            cursor.setinputsizes(_input_sizes(cursor.connection, parameters))
            cursor.execute(sql, *parameters)
            while True:
                names = tuple(column[0] for column in cursor.description or ())
                if names and read:
                    sets = [*sets[-1:], read(cursor, names)]
                elif names:
                    sets.append(ResultSet(names, cursor.fetchall()))
                if not cursor.nextset():
                    return Results(sets)
        except pyodbc.Error as error:
            # No TRY catches Agent's "already running" or "not running", and either way the job is as it was wanted.
            if starts_or_stops and _AGENT_DECLINED in error_parts(error)[1]:
                return Results(sets)
            raise

    def _connect(self) -> pyodbc.Cursor:
        connection = self._target
        if isinstance(connection, str):
            if not re.search(r"(?i)(^|;)\s*database\s*=", connection):
                connection = f"DATABASE=msdb;{connection}"
            switch_pooling_off()
            connection = pyodbc.connect(connection, autocommit=True, timeout=_LOGIN_SECONDS)
            connection.timeout = self._query_seconds
            read_every_type(connection)
        self._cursor = connection.cursor()
        return self._cursor


def _read_some(cursor: pyodbc.Cursor, names: tuple[str, ...]) -> ResultSet:
    """A procedure's rows. If they cannot be kept, the result has no columns, and its one row says why."""
    rows, size, why_not = [], 0, None
    try:
        for row in cursor:
            rows.append(row)
            size += sum(len(value) if isinstance(value, str | bytes) else 1 for value in row)
            if size > _MOST_ROW_DATA:
                why_not = "its rows are too many"
                break
    except pyodbc.ProgrammingError as error:
        if "HY106" not in error.args:
            raise
        why_not = "one of its columns has a type that pyodbc cannot read, such as sql_variant"
    if why_not is None:
        return ResultSet(names, rows)
    cursor.skip(_ALL_ROWS)
    return ResultSet((), [(why_not,)])


def _input_sizes(connection: pyodbc.Connection, parameters: Sequence[object]) -> list[Any] | None:
    """Long text is bound as nvarchar(max). Other drivers than Microsoft's do that by themselves."""
    is_long = [isinstance(each, str) and len(each) > _LONGEST_SHORT_TEXT for each in parameters]
    if not any(is_long) or not is_microsoft(connection):
        return None
    return [(pyodbc.SQL_WVARCHAR, 0, 0) if each else None for each in is_long]
