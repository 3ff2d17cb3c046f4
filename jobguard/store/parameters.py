"""A request's parameters and its result, to and from JSON."""

import json
import os
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from jobguard.model.errors import JobguardError
from jobguard.model.numbers import Exact, exact_json

LONGEST_PARAMETERS = LONGEST_RESULT = 262_144
DEEPEST_PARAMETERS = 128
BATCH_LOG = "The log of its batch:"
"""It may have other submitters' parameters in it, so `jobguard.request_log` shows it only to the job's owner."""
UNREADABLE = "(unreadable)"
"""The one parameter of a request whose JSON Python cannot read. Its value is that JSON."""


def parameters_text(method: str, parameters: object) -> str:
    if not isinstance(parameters, Mapping):
        raise JobguardError(f"The parameters for '{method}' are not a JSON object.")
    try:
        text = as_json(dict(parameters))
    except ValueError as error:
        raise JobguardError(f"The parameters for '{method}' cannot be written as JSON: {error}.") from None
    if text.count("{") + text.count("[") > DEEPEST_PARAMETERS and _depth(dict(parameters)) > DEEPEST_PARAMETERS:
        raise JobguardError(f"The parameters for '{method}' are nested more than {DEEPEST_PARAMETERS} deep.")
    if len(text) > LONGEST_PARAMETERS:
        raise JobguardError(f"The parameters for '{method}' are longer than {LONGEST_PARAMETERS:,} characters.")
    return text


def as_json(value: object) -> str:
    """Dates and times become ISO text. Decimals, UUIDs and paths become text too, so no digit is lost."""
    try:
        text = exact_json(value, _ENCODER.encode)
        text.encode()
    except (TypeError, RecursionError) as error:
        raise ValueError(error) from None
    return text


def read_parameters(text: str) -> dict[str, Any]:
    """SQL Server takes JSON that Python does not: numbers of any size, nested to any depth."""
    try:
        parameters: dict[str, Any] = json.loads(text, parse_float=Exact.read)
    except (ValueError, RecursionError):
        raise JobguardError("Its parameters have a number that is too large, or are nested too deeply.") from None
    if _depth(parameters) > DEEPEST_PARAMETERS:
        raise JobguardError(f"Its parameters are nested more than {DEEPEST_PARAMETERS} deep.")
    return parameters


def shown_parameters(text: str) -> dict[str, Any]:
    try:
        return read_parameters(text)
    except JobguardError:
        return {UNREADABLE: text}


def shown_result(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text, parse_float=Exact.read)
    except (ValueError, RecursionError):
        return {UNREADABLE: text}


def _as_text(value: object) -> str:
    from decimal import Decimal
    from uuid import UUID

    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | os.PathLike):
        return str(value)
    if isinstance(value, Decimal) and value.is_finite():
        return f"{value:f}" if abs(value.adjusted()) < 100 else str(value)
    raise TypeError(f"{value!r:.60} is of type {type(value).__name__}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text)


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while nested := [each for each in level if isinstance(each, dict | list)]:
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth
