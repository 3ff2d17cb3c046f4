"""The base of everything configured in a policy file, and the field types that read people's values."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any, ClassVar, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from jobguard.model.durations import parse_duration
from jobguard.model.patterns import LIKE_HINT, looks_like_sql
from jobguard.model.times import parse_zone

T = TypeVar("T")


class Settings(BaseModel):
    """A table of a policy file. Unknown keys are refused, and a field's docstring is its documentation."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    kind: ClassVar[str]
    """The name that chooses this type. Give the plugin's entry point the same name."""


class Parsed:
    """Marks a field as read by a function: `Annotated[Colour, Parsed(parse_colour)]`.

    The function gets the value as text, and raises `ValueError` with words that follow the value,
    such as "is not a colour".
    """

    def __init__(self, parse: Callable[[str], object]) -> None:
        self._parse = parse

    def _read(self, value: object) -> object:
        if isinstance(value, list | dict) or value is None:
            raise ValueError("should be a single value")
        return self._parse(str(value))

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            self._read,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )


class _OneOrMany:
    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        many = handler(source)
        return core_schema.no_info_before_validator_function(
            lambda value: value if isinstance(value, list | tuple) else [value],
            many,
            json_schema_input_schema=core_schema.union_schema([core_schema.str_schema(), many]),
        )


class Whole:
    """Marks a field as a whole number within bounds. `true` is not 1."""

    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda value: str(value) if isinstance(value, bool) else value,
            core_schema.int_schema(ge=self._least, le=self._most),
        )


def _positive_duration(text: str) -> timedelta:
    if not (length := parse_duration(text)):
        raise ValueError("must be longer than zero")
    return length


def _name(text: str) -> str:
    if not 0 < len(text.strip()) <= 128:
        raise ValueError("must be a name of 1 to 128 characters")
    return text.strip()


def _pattern(text: str) -> str:
    if looks_like_sql(text):
        raise ValueError(LIKE_HINT)
    return _name(text)


def _recipient(text: str) -> str:
    if "://" in text:
        raise ValueError("is a URL; put it in the urls of a [notifier.NAME] table, and write notifier = 'NAME'")
    return _name(text)


Many = Annotated[tuple[T, ...], _OneOrMany()]
"""A list, or one value in place of a list of one."""
Duration = Annotated[timedelta, Parsed(_positive_duration)]
Wait = Annotated[timedelta, Parsed(parse_duration)]
"""A duration that may be zero."""
Zone = Annotated[ZoneInfo, Parsed(parse_zone)]
Name = Annotated[str, Parsed(_name)]
Count = Annotated[int, Whole(1, 1_000_000)]
NamePattern = Annotated[str, Parsed(_pattern)]
Recipient = Annotated[str, Parsed(_recipient)]
