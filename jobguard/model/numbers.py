"""JSON whose numbers keep their digits. `FOR JSON` writes money as numbers with more digits than a float has."""

import math
from collections.abc import Callable
from typing import Self


class Exact(float):
    """A float that prints as it was written."""

    _text: str

    @classmethod
    def read(cls, text: str) -> Self | float:
        """For `parse_float`."""
        number = cls(text)
        if math.isinf(number):
            raise ValueError(f"{text:.20} is too large")
        number._text = text
        return float(text) if float.__repr__(number) == text else number

    def __repr__(self) -> str:
        return self._text


def exact_json(value: object, encode: Callable[[object], str]) -> str:
    """As `encode` writes it, except that json's encoders would round each `Exact`."""
    if not _has_exact(value):
        return encode(value)
    if isinstance(value, dict):
        return f"{{{', '.join(f'{encode(str(key))}: {exact_json(each, encode)}' for key, each in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(exact_json(each, encode) for each in value)}]"
    return repr(value)


def _has_exact(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_has_exact, value.values()))
    return any(map(_has_exact, value)) if isinstance(value, list | tuple) else isinstance(value, Exact)
