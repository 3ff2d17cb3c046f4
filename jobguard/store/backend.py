"""What a store needs from a database: to call the procedures in `sql/` and Agent's own, by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

Row = Any
"""A row whose columns are looked up by name."""
Results = list[list[Row]]
SCHEMA_VERSION = 2
"""The number of the last file in `sql/migrations`."""


class Call(NamedTuple):
    procedure: str
    """Such as `jobguard.attach` or `dbo.sp_add_job`."""
    arguments: dict[str, Any]
    """None leaves a parameter at its default. A list or a dict is passed as JSON."""


class Access(NamedTuple):
    """One fact about who may do what, which is also one thing that can be granted."""

    kind: Literal[
        "login", "sysadmin", "near_sysadmin", "unknown", "user", "role", "impersonate", "server_state",
        "proxy", "disabled_proxy", "cmdexec", "proxy_user", "proxy_role", "submitter", "method",
    ]  # fmt: skip
    """A `near_sysadmin` can make itself one. Of an `unknown` account the server cannot tell whether it is one."""
    holder: str
    target: str


class Backend(ABC):
    """One connection, for one thread at a time. Every fault is raised as a `JobguardError`."""

    @abstractmethod
    def call(self, procedure: str, /, **arguments: Any) -> Results:
        """Call one procedure in one round trip, and return all of its result sets."""

    @abstractmethod
    def run(self, calls: Sequence[Call]) -> None:
        """Make several calls in one transaction."""

    @abstractmethod
    def query(self, sql: str, *parameters: object, keep: int | None = None) -> list[dict[str, Any]]:
        """Run a batch to its end, and return its last result set: all of it, or the last `keep` rows."""

    @abstractmethod
    def return_code(self, procedure: str, arguments: Mapping[str, object]) -> int:
        """Run a user's procedure to its end."""

    @abstractmethod
    def grant(self, grants: Sequence[Access]) -> None: ...

    @abstractmethod
    def installed_version(self) -> int | None:
        """The schema version that `install` last wrote; None if jobguard is not installed."""

    @abstractmethod
    def install(self, configure: Call) -> None:
        """Create or upgrade the schema, and then make the call, in one transaction."""

    @abstractmethod
    def uninstall(self, release: Call) -> None:
        """Make the call, and then drop the schema."""

    @abstractmethod
    def timezone(self) -> str | None:
        """The name that the server has for its time zone, if it will tell."""

    @abstractmethod
    def another(self, query_seconds: int) -> Self:
        """A second connection to the same server, with a limit on how long a query takes, or 0 for none."""

    @abstractmethod
    def cancel(self) -> None:
        """From another thread, ask for the query in hand to be stopped. It does not wait."""

    @abstractmethod
    def abandon(self) -> None:
        """Leave the connection to a thread that is stuck in it, and use a new one from now on."""

    @abstractmethod
    def close(self) -> None: ...


def stamp(moment: datetime) -> str:
    """An instant as both databases read it, whatever the session's language."""
    return moment.astimezone(UTC).isoformat("T", "milliseconds")[:23]


def reading(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def utc(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value + "Z") if isinstance(value, str) else value.replace(tzinfo=UTC)


def maybe_utc(value: datetime | str | None) -> datetime | None:
    return None if value is None else utc(value)
