"""What a store needs from a database: to call the procedures in `sql/` and Agent's own, by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from jobguard.store.operations import Operation, Sql
from jobguard.store.results import Results, ResultSet

SCHEMA_VERSION = 2
"""The number of the last file in `sql/migrations`."""


class Access(NamedTuple):
    """One fact about who may do what, which is also one thing that can be granted."""

    kind: Literal[
        "login", "sysadmin", "near_sysadmin", "unknown", "user", "role", "impersonate", "server_state",
        "proxy", "disabled_proxy", "cmdexec", "proxy_user", "proxy_role", "submitter", "method", "owner",
    ]  # fmt: skip
    """A `near_sysadmin` can make itself one. Of an `unknown` account the server cannot tell whether it is one."""
    holder: str
    target: str


class Returned(NamedTuple):
    """What a user's procedure gave."""

    code: int
    rows: ResultSet | None = None
    """Its last result set."""
    why_no_rows: str | None = None
    """If it had one that could not be kept."""


class Backend(ABC):
    """One connection, for one thread at a time. Every fault is raised as a `JobguardError`."""

    @abstractmethod
    def call(self, procedure: str, /, **arguments: Any) -> Results:
        """Call one procedure in one round trip, and return all of its result sets."""

    @abstractmethod
    def run(self, operations: Sequence[Operation]) -> None:
        """Carry out operations in one transaction."""

    @abstractmethod
    def read(self, select: Sql) -> Results: ...

    @abstractmethod
    def change(self, *statements: Sql) -> list[int]:
        """Run statements that are safe to repeat, in one round trip. Returns how many rows each changed."""

    @abstractmethod
    def query(self, sql: str, *parameters: object, keep: int | None = None) -> list[dict[str, Any]]:
        """Run a plugin's batch to its end, and return its last result set: all of it, or the last `keep` rows."""

    @abstractmethod
    def run_procedure(self, procedure: str, arguments: Mapping[str, object]) -> Returned:
        """Run a user's procedure to its end."""

    @abstractmethod
    def grant(self, grants: Sequence[Access]) -> None: ...

    @abstractmethod
    def installed_version(self) -> int | None:
        """The schema version that `install` last wrote; None if jobguard is not installed."""

    @abstractmethod
    def install(self, configure: Sequence[Operation]) -> None:
        """Create or upgrade the schema, and then configure it, in one transaction."""

    @abstractmethod
    def uninstall(self, release: Sequence[Operation]) -> None:
        """Release the jobs, and then drop the schema."""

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
