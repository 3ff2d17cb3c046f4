"""Printing: tables for people, and JSON for programs."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeVar

from jobguard.model.numbers import exact_json
from jobguard.model.times import show

T = TypeVar("T")
SERVER: ContextVar[str | None] = ContextVar("server", default=None)
"""The server that this thread works on, if it is one of several."""
_JOBS_PER_LINE = 100
_ATOMS = {str, int, bool, type(None)}


def print_json(value: object, zone: tzinfo = UTC) -> None:
    print_plain_json(plain(value, zone))


def print_plain_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def json_line(value: object) -> str:
    """For parameters and results, whose numbers keep their digits."""
    return exact_json(value, json.dumps)


def plain(value: object, zone: tzinfo = UTC) -> Any:
    """For JSON: named tuples become objects, and times carry the zone's offset."""
    if isinstance(value, datetime):
        return value.astimezone(zone).isoformat(timespec="seconds")
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: item if type(item) in _ATOMS else plain(item, zone) for key, item in value.items()}
    return [plain(item, zone) for item in value] if isinstance(value, list | tuple) else value


def without_passwords(text: str) -> str:
    """A connection string that is typed in the wrong place comes back in an error."""
    return re.sub(r"(?is)\b(pwd|password)\s*=.*", r"\1=...", text)


def inert(text: object) -> str:
    """Text on one line, in which nothing can steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+", " ", str(text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], zone: tzinfo = UTC) -> None:
    """Plain columns: rich's own tables take seconds to lay out thousands of rows."""
    from rich.cells import cell_len

    def cell(value: object) -> str:
        if isinstance(value, datetime):
            return show(value, zone)
        return "" if value is None else inert(value)

    lines = [list(headings), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)).rstrip()
        )


def warn(text: str) -> None:
    where = f"{name}: " if (name := SERVER.get()) else ""
    sys.stderr.write(f"jobguard: {inert(where + without_passwords(text))}\n")


def inert_lines(text: str) -> str:
    return "\n".join(map(inert, text.splitlines()))


def with_progress(items: Sequence[T], doing: str) -> Iterator[T]:
    """A bar on a terminal. Elsewhere, as in a log, a line now and then."""
    if len(items) > 1 and sys.stderr.isatty() and not SERVER.get():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, doing, console=Console(stderr=True), transient=True)
        return
    for done, item in enumerate(items):
        if done and not done % _JOBS_PER_LINE:
            where = f" on {inert(name)}" if (name := SERVER.get()) else ""
            sys.stderr.write(f"{doing}{where}: {done:,} of {len(items):,}\n")
        yield item
