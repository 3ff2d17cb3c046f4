"""The result sets of a call, read as typed rows. A row type finds its result set by the names of its columns."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple, NewType, TypeVar, get_args

from jobguard.model.errors import JobguardError

R = TypeVar("R", bound=NamedTuple)
Reading = NewType("Reading", datetime)
"""A column that holds the server's wall clock. One typed `datetime` is in UTC."""


class ResultSet(NamedTuple):
    columns: tuple[str, ...]
    """None are known for an empty result of the embedded Agent."""
    rows: Sequence[Sequence[Any]]


class Results:
    def __init__(self, sets: Sequence[ResultSet]) -> None:
        self.sets = sets

    def rows(self, row_type: type[R], *, optional: bool = False) -> list[R]:
        """The rows of each result set that has the type's columns. A field with a default may be missing."""
        readers = [(_reader(row_type, each.columns), each.rows) for each in self.sets]
        if not optional and all(each.columns for each in self.sets) and not any(read for read, _ in readers):
            raise JobguardError(f"The server gave no {row_type.__name__}. Run `jobguard install`.")
        return [read(row) for read, rows in readers if read for row in rows]

    def one(self, row_type: type[R]) -> R:
        (row,) = self.rows(row_type)
        return row


def stamp(moment: datetime) -> str:
    """An instant as both databases read it, whatever the session's language."""
    return moment.astimezone(UTC).isoformat("T", "milliseconds")[:23]


def utc(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value + "Z") if isinstance(value, str) else value.replace(tzinfo=UTC)


def _reading(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


_CONVERTERS: dict[object, Callable[[Any], object]] = {datetime: utc, Reading: _reading, bool: bool}


@cache
def _reader(row_type: Any, columns: tuple[str, ...]) -> Callable[[Sequence[Any]], Any] | None:
    defaults = row_type._field_defaults
    if not columns or any(name not in columns and name not in defaults for name in row_type._fields):
        return None
    missing = [name for name in row_type._fields if name not in columns]
    positions = [[*columns, *missing].index(name) for name in row_type._fields]
    padding = [defaults[name] for name in missing]
    converters = [
        (at, _CONVERTERS[kind])
        for at, annotation in enumerate(row_type.__annotations__.values())
        for kind in get_args(annotation) or (annotation,)
        if kind in _CONVERTERS
    ]

    def read(row: Sequence[Any]) -> Any:
        padded = [*row, *padding]
        values = [padded[at] for at in positions]
        for at, convert in converters:
            if values[at] is not None:
                values[at] = convert(values[at])
        return row_type._make(values)

    return read
