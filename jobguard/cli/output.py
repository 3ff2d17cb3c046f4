"""Printing: tables for people, and JSON for programs."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from typing import TypeVar

from jobguard.model.times import show

T = TypeVar("T")
_JOBS_PER_LINE = 100
_ATOMS = {str, int, bool, type(None)}


def print_json(value: object, zone: tzinfo = UTC) -> None:
    """Named tuples become objects, and times carry the zone's offset."""

    def plain(each: object) -> object:
        if isinstance(each, datetime):
            return each.astimezone(zone).isoformat(timespec="seconds")
        if hasattr(each, "_asdict"):
            each = each._asdict()
        if isinstance(each, dict):
            return {key: item if type(item) in _ATOMS else plain(item) for key, item in each.items()}
        return [plain(item) for item in each] if isinstance(each, list | tuple) else each

    print(json.dumps(plain(value), indent=2 if sys.stdout.isatty() else None))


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
    print(f"jobguard: {inert(text)}", file=sys.stderr)


def inert_lines(text: str) -> str:
    return "\n".join(map(inert, text.splitlines()))


def with_progress(items: Sequence[T], doing: str) -> Iterator[T]:
    """A bar on a terminal. Elsewhere, as in a log, a line now and then."""
    if len(items) > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, doing, console=Console(stderr=True), transient=True)
        return
    for done, item in enumerate(items):
        if done and not done % _JOBS_PER_LINE:
            print(f"{doing}: {done:,} of {len(items):,}", file=sys.stderr, flush=True)
        yield item
