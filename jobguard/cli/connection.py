"""The options that say which server to use and which policies."""

from argparse import ArgumentParser, Namespace

from jobguard.cli.targets import attributes_of, targets
from jobguard.model.errors import JobguardError
from jobguard.runtime.guard import Guard
from jobguard.store.backend import Backend
from jobguard.store.msdb.hosts import is_local
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser, *, several: bool) -> None:
    group = parser.add_argument_group("server (each may be repeated)" if several else "server")
    group.add_argument(
        "--server", action="append", metavar="NAME", help="use integrated authentication (default: localhost)"
    )
    group.add_argument(
        "--connection", action="append", metavar="ODBC", help="a connection string (or JOBGUARD_CONNECTION)"
    )
    group.add_argument("--embedded", action="append", metavar="FILE", help="an Agent saved by `simulate --keep`")
    group.add_argument("--trust-server-certificate", action="store_true", help="do not verify a remote --server")


def add_policies(parser: ArgumentParser, default: str = "the job's own if it has one, else the server's") -> None:
    parser.add_argument("--policies", metavar="PATH", help=f"a policy file or folder (default: {default})")


def is_this_machine(args: Namespace) -> bool:
    way, value, _ = targets(args)[0]
    return way == "embedded" or is_local(attributes_of(value).get("server", "") if way == "connection" else value)


def open_backend(args: Namespace, query_seconds: int = 300) -> Backend:
    (way, value, _), *others = targets(args)
    if others:
        raise JobguardError(
            "This command works on one server. Give one of --server, --connection and --embedded, once."
        )
    if way == "embedded":
        from jobguard.embedded.sqlite.backend import Sqlite

        return Sqlite.open(value)
    try:
        from jobguard.store.msdb import backend, connect
    except ImportError as error:
        raise JobguardError(
            f"pyodbc cannot be loaded ({error}). Install unixODBC and Microsoft's ODBC Driver 18."
        ) from None
    return backend.Msdb(
        connect.for_server(value, args.trust_server_certificate) if way == "server" else value, query_seconds
    )


def open_guard(args: Namespace, query_seconds: int = 300) -> Guard:
    return Guard(Store(open_backend(args, query_seconds)), args.policies)
