"""The servers that a command line names, each with a name that is safe to print."""

import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from jobguard.config.sources import read_text
from jobguard.model.errors import JobguardError

Way = Literal["server", "connection", "embedded"]
MOST_SERVERS = 1000
_SERVER_NAME = r"[\w.\\:()\[\]$#%-]+(?:, ?\d+)?"
_ATTRIBUTE = r"([^=;]+)=\s*(?:\{((?:[^}]|\}\})*+)\}|([^;]*))"
_HOST_ATTRIBUTES = ("server", "address", "addr", "servername", "dsn")


class Target(NamedTuple):
    way: Way
    value: str
    name: str


def named_targets(args: Namespace) -> list[Target]:
    given: list[tuple[Way, str]] = [
        *(("server", each) for each in args.server or ()),
        *(("connection", each) for each in args.connection or ()),
        *(("embedded", each) for each in args.embedded or ()),
        *(each for path in getattr(args, "servers", None) or () for each in _listed_in(path)),
    ]
    distinct: dict[tuple[Way, str], tuple[Way, str]] = {}
    for way, value in given:
        distinct.setdefault((way, _identity(way, value)), (way, value))
    if len(distinct) > MOST_SERVERS:
        raise JobguardError(f"A command works on at most {MOST_SERVERS:,} servers. Split the list.")
    found, uses = [], Counter[str]()
    for way, value in distinct.values():
        name = _name_of(way, value)
        uses[name] += 1
        found.append(Target(way, value, name if uses[name] == 1 else f"{name} ({uses[name]})"))
    return found


def targets(args: Namespace) -> list[Target]:
    if found := named_targets(args):
        return found
    if variable := os.environ.get("JOBGUARD_CONNECTION"):
        return [Target("connection", variable, _name_of("connection", variable))]
    return [Target("server", "localhost", "localhost")]


def narrowed(args: Namespace, target: Target) -> Namespace:
    """The command line as if it had named this server alone."""
    others = dict.fromkeys(("server", "connection", "embedded", "servers"))
    return Namespace(**vars(args) | others | {target.way: [target.value]})


def attributes_of(connection: str) -> dict[str, str]:
    """As ODBC reads a connection string: the first of a repeated key counts, and braces hide a semicolon."""
    found = reversed(re.findall(_ATTRIBUTE, connection))
    return {key.strip().lower(): (braced or plain).strip() for key, braced, plain in found}


def _identity(way: Way, value: str) -> str:
    if way == "embedded":
        return os.path.realpath(value)
    return value.casefold() if way == "server" else value


def _name_of(way: Way, value: str) -> str:
    if way == "embedded":
        return os.path.splitext(os.path.basename(value))[0]
    if way == "server":
        if re.search(r"[=;@]|://", value):
            raise JobguardError("--server takes a server's name. Give an ODBC connection string with --connection.")
        return value
    attributes = attributes_of(value)
    host = next((attributes[key] for key in _HOST_ATTRIBUTES if key in attributes), "")
    name = f"{host},{attributes['port']}" if "port" in attributes else host
    # In a string that is malformed, the password can be part of any value.
    return name if re.fullmatch(_SERVER_NAME, name) else "connection"


def _listed_in(path: str) -> list[tuple[Way, str]]:
    found = list(_lines_of(path))
    if not found:
        raise JobguardError(f"{path} lists no server. Put one on each line.")
    return found


def _lines_of(path: str) -> Iterator[tuple[Way, str]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        uncommented = _unquoted(re.split(r"(?:^|\s)#", line)[0])
        if not uncommented:
            continue
        if "=" in uncommented:
            connection = _unquoted(_without_comment(line))
            if not attributes_of(connection).keys() & {*_HOST_ATTRIBUTES, "filedsn"}:
                raise JobguardError(
                    f"{path}: line {number} has no SERVER=. Write it as ODBC does, and not as .NET does."
                )
            yield "connection", connection
        elif re.search(r"(?i)^[^:]*(:\\.*)?\.(db|sqlite3?)$", uncommented):
            yield "embedded", os.path.join(os.path.dirname(path), uncommented)
        elif re.fullmatch(_SERVER_NAME, uncommented):
            yield "server", uncommented
        else:  # The line is not shown, since it may hold a password.
            raise JobguardError(
                f"{path}: line {number} is not a server's name, an ODBC connection string or a *.db file. "
                "Put one server on each line, and start a comment with #."
            )


def _without_comment(connection: str) -> str:
    """A # in a password, or between braces, starts none."""
    protected = r"(?i:pwd|password)\s*=\s*(?!\{)[^;]*|\{(?:[^}]|\}\})*+\}"
    return re.sub(rf"({protected})|\s#.*", lambda found: found[1] or "", connection)


def _unquoted(text: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", text.strip())
