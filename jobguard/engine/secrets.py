"""`Secret`: a setting that is never stored or printed."""

import os
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from jobguard.model.errors import JobguardError

HIDDEN = "(secret)"


class SecretError(ValueError):
    """Its message leaves the value out."""


class Secret:
    """In a policy file it is text, or `{ env = "NAME" }` for an environment variable. `reveal` gives its value."""

    def __init__(self, text: str | None = None, *, variable: str | None = None) -> None:
        self._text, self._variable = text, variable

    def reveal(self) -> str:
        if self._text == HIDDEN:
            raise JobguardError("A secret is not kept in a last good copy, so its policy file must be mended first.")
        value = self._known()
        if value is None:
            raise JobguardError(f"The environment variable {self._variable}, which holds a secret, is not set.")
        return value

    def _known(self) -> str | None:
        return os.environ.get(self._variable) if self._variable else self._text

    def __repr__(self) -> str:
        return HIDDEN

    @classmethod
    def _read(cls, value: object) -> "Secret":
        if isinstance(value, Secret):
            return value
        if isinstance(value, str) and value:
            return cls(value)
        if isinstance(value, dict) and value.keys() == {"env"} and isinstance(value["env"], str) and value["env"]:
            return cls(variable=value["env"])
        raise SecretError('should be text in quotes, or { env = "NAME" }')

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls._read,
            json_schema_input_schema=core_schema.union_schema([core_schema.str_schema(), core_schema.dict_schema()]),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )


def without_secrets(written: Any, read: object) -> Any:
    """Settings as they were written, with the text of each that was read as a `Secret` left out."""
    if isinstance(read, Secret):
        return HIDDEN if isinstance(written, str) else written
    if isinstance(read, BaseModel):
        read = {field.alias or name: getattr(read, name) for name, field in type(read).model_fields.items()}
    if isinstance(read, dict) and isinstance(written, dict):
        return {key: without_secrets(value, read.get(key)) for key, value in written.items()}
    if isinstance(read, tuple | list) and has_secrets(read):
        if not isinstance(written, list):
            return without_secrets(written, read[0])
        return [without_secrets(*pair) for pair in zip(written, read, strict=False)]
    return written


def hiding_secrets(text: str, settings: BaseModel) -> str:
    """For what a workload or a notifier says, which may repeat one."""
    for value in sorted(filter(None, (each._known() for each in _secrets_in(settings))), key=len, reverse=True):
        text = re.sub("".join(map(_however_escaped, value)), HIDDEN, text)
    return text


def _however_escaped(character: str) -> str:
    """A pattern for a character as it is, or as JSON, a URL, XML or a programming language's literal has it."""
    if character.isascii() and character.isalnum():
        return character
    utf8 = [f"{each:02x}" for each in character.encode(errors="surrogatepass")]
    utf16 = re.findall("....", character.encode("utf-16-be", "surrogatepass").hex())
    coded = [
        "".join(f"%{each}" for each in utf8),
        "".join(rf"\\{{1,2}}x{each}" for each in utf8),
        "".join(rf"\\{{1,2}}u{each}" for each in utf16),
        r"&#?\w{2,8};",
    ]
    named = {" ": r"\+", "'": "''", '"': '""', "\n": r"\\n", "\r": r"\\r", "\t": r"\\t"}
    plain = [*filter(None, [named.get(character)]), rf"\\{{0,3}}{re.escape(character)}"]
    return f"(?:(?i:{'|'.join(coded)})|{'|'.join(plain)})"


def has_secrets(settings: object) -> bool:
    return any(_secrets_in(settings))


def _secrets_in(value: object) -> Iterator[Secret]:
    if isinstance(value, Secret):
        yield value
    elif isinstance(value, BaseModel):
        yield from _secrets_in(vars(value))
    elif isinstance(value, dict | tuple | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(each)
