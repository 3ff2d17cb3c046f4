"""The options that say which server to use and which policies."""

import os
import re
from argparse import ArgumentParser, Namespace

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


def named_targets(args: Namespace) -> list[tuple[str, str]]:
    given = {"server": args.server, "connection": args.connection, "embedded": args.embedded}
    return [(way, value) for way, values in given.items() for value in values or ()]


def targets(args: Namespace) -> list[tuple[str, str]]:
    variable = os.environ.get("JOBGUARD_CONNECTION")
    return named_targets(args) or [("connection", variable) if variable else ("server", "localhost")]


def is_this_machine(args: Namespace) -> bool:
    way, value = targets(args)[0]
    if way == "connection":
        value = found[1] if (found := re.search(r"(?i)(?:^|;)\s*server\s*=\s*\{?([^;}]*)", value)) else ""
    return way == "embedded" or is_local(value)


def open_backend(args: Namespace, target: tuple[str, str] | None = None, query_seconds: int = 300) -> Backend:
    (way, value), *others = [target] if target else targets(args)
    if others:
        raise JobguardError("Give one of --server, --connection and --embedded, once.")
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


def open_guard(args: Namespace, target: tuple[str, str] | None = None, query_seconds: int = 300) -> Guard:
    return Guard(Store(open_backend(args, target, query_seconds)), args.policies)
