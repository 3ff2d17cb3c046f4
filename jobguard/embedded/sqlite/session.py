"""A connection to the embedded Agent's file, with a login and a clock."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from jobguard.model.errors import JobguardError
from jobguard.model.job import Route, Step
from jobguard.model.times import parse_zone, wall
from jobguard.store.results import stamp

Row = Any
"""A `sqlite3.Row` or a dict. The store reads it as a typed row."""
RowSets = list[list[Row]]
LOW, HIGH = "0", "G"
"""Bounds around every job id."""


class Session:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._cursor = connection.cursor()
        self._cursor.row_factory = sqlite3.Row
        self.execute = self._cursor.execute
        self.path: str = self.row("PRAGMA database_list")["file"]
        self.login = "sa"
        self.renumbers_jumps = True
        """Whether inserting a step moves the jumps to later ones. Versions of SQL Server may differ in that."""
        timezone, seconds_ahead = self.row("SELECT timezone, seconds_ahead FROM server")
        self.zone = parse_zone(timezone)
        self.clock: Callable[[], datetime] = lambda: datetime.now(UTC) + timedelta(seconds=seconds_ahead)

    def server_name(self) -> str:
        """As a scenario gave it, or else after its file."""
        return str(self.value("SELECT name FROM server") or Path(self.path).stem or "embedded")

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        return self.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: object) -> Row:
        rows = self.execute(sql, parameters).fetchall()
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    def change(self, sql: str, *parameters: object) -> int:
        return self.execute(sql, parameters).rowcount

    def insert(self, table: str, values: Mapping[str, object]) -> int:
        """Insert a row, leaving each None to the column's default, and return its id."""
        given = {name: value for name, value in values.items() if value is not None}
        sql = f"INSERT INTO {table} ({', '.join(given)}) VALUES ({', '.join('?' * len(given))})"
        return self.execute(sql, tuple(given.values())).lastrowid or 0

    def update(self, table: str, values: Mapping[str, object], **where: object) -> int:
        columns, tests = (
            joint.join(f"{name} = ?" for name in names) for joint, names in ((", ", values), (" AND ", where))
        )
        return self.change(f"UPDATE {table} SET {columns} WHERE {tests}", *values.values(), *where.values())

    def transaction(self, begin: str = "BEGIN IMMEDIATE") -> AbstractContextManager[object]:
        """Join the transaction in hand, or be one. SQLite's one write lock stands in for every job lock."""
        if self.connection.in_transaction:
            return nullcontext()
        self.execute(begin)
        return self.connection

    def now(self, plus_seconds: float = 0) -> str:
        return stamp(self.clock() + timedelta(seconds=plus_seconds) if plus_seconds else self.clock())

    def getdate(self) -> str:
        return wall(self.clock(), self.zone).isoformat(timespec="seconds")

    def has(self, kind: str, holder: str, target: str) -> bool:
        return bool(
            self.rows("SELECT 1 FROM access WHERE kind = ? AND holder = ? AND target = ?", kind, holder, target)
        )

    def is_sysadmin(self, login: str | None = None) -> bool:
        login = login or self.login
        return login == "sa" or self.has("sysadmin", login, login)

    def require_sysadmin(self, what: str) -> None:
        if not self.is_sysadmin():
            raise JobguardError(f"{what} needs a sysadmin login.")

    def is_owner(self, owner: str) -> bool:
        return owner == self.login or self.is_sysadmin()

    def may_act(self, owner: str) -> bool:
        return self.is_owner(owner) or self.has("impersonate", self.login, owner)

    def may_read(self, owner: str) -> bool:
        return self.may_act(owner) or self.has("role", self.login, "jobguard_reader")

    @contextmanager
    def logged_in(self, login: str) -> Iterator[None]:
        before, self.login = self.login, login
        try:
            yield
        finally:
            self.login = before

    @contextmanager
    def as_owner(self, owner: str) -> Iterator[None]:
        if not self.may_act(owner):
            raise JobguardError(
                f"The login {self.login} may not act as the owner {owner}. "
                "Have a DBA run `jobguard grants` for the job."
            )
        direct = self.is_owner(owner)
        if not direct and self.is_sysadmin(owner):
            raise JobguardError("jobguard never impersonates a sysadmin. Give the job and its schedule another owner.")
        with self.logged_in(self.login if direct else owner):
            yield

    def find_job(self, job_id: str | None = None, job_name: str | None = None, *, to_read: bool = False) -> Row:
        """A job's id, name and owner, if the login may act for it or, with `to_read`, look at it."""
        columns = "SELECT job_id, name, owner_sid, enabled FROM sysjobs"
        column, value = ("job_id", job_id.upper()) if job_id else ("name", job_name)
        job = self.row(f"{columns} WHERE {column} = ?", value)
        if job is None and job_name:
            job = next((row for row in self.rows(columns) if row["name"].lower() == job_name.lower()), None)
        if job is None:
            raise JobguardError(
                f"There is no job '{job_id or job_name}' on this server. Check the name and the server."
            )
        if not (self.may_read if to_read else self.may_act)(job["owner_sid"]):
            raise JobguardError(
                f"The login {self.login} may not act for the job '{job_id or job_name}'. "
                "Have a DBA run `jobguard grants` for it."
            )
        return job

    def is_running(self, job_id: str) -> bool:
        return bool(self.rows("SELECT 1 FROM running_jobs WHERE job_id = ?", job_id))

    def steps(self, job_id: str) -> list[Step]:
        return [
            Step(
                row["step_id"],
                row["step_name"],
                on_success=Route(row["on_success_action"], row["on_success_step_id"]),
                on_fail=Route(row["on_fail_action"], row["on_fail_step_id"]),
                command=row["command"],
            )
            for row in self.rows("SELECT * FROM sysjobsteps WHERE job_id = ? ORDER BY step_id", job_id)
        ]

    def readable(self, rows: list[Row]) -> list[Row]:
        """The rows whose `owner_sid` owns jobs that the login may look at."""
        if self.is_sysadmin():
            return rows
        owners = set(filter(self.may_read, {row["owner_sid"] for row in rows}))
        return [row for row in rows if row["owner_sid"] in owners]
