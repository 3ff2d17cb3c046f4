"""Comparing what people type."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

_DASHES = dict.fromkeys(map(ord, "‐‑‒–—―−－"), "-") | {ord("…"): ".."}
LONGEST_VALUE = 2000


def fold(text: str) -> str:
    """The form in which letter case, spacing and the kind of dash make no difference."""
    return " ".join((text if text.isascii() else text.translate(_DASHES)).casefold().split())


def fold_value(text: str) -> str:
    """`fold`, for a value that is about to be parsed."""
    if len(text) > LONGEST_VALUE:
        raise ValueError(f"is longer than {LONGEST_VALUE:,} characters")
    return fold(text)


def fold_name(text: str) -> str:
    """The form of a kind or a mode: `Mute-Alerts` is `mute_alerts`."""
    return "_".join(fold(text).replace("-", " ").replace("_", " ").split())


def matches(pattern: str, name: str) -> bool:
    """Whether a folded name fits a folded pattern, in which only `*` and `?` are wildcards."""
    if "*" not in pattern and "?" not in pattern:
        return pattern == name
    # Compiling hundreds of patterns would dominate a check, and most of them fail this cheap test.
    return _longest_literal(pattern) in name and _compiled(pattern).match(name) is not None


@cache
def _longest_literal(pattern: str) -> str:
    return max(pattern.replace("?", "*").split("*"), key=len)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern.replace("[", "[[]")))


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A clause that names the nearest valid word."""
    from difflib import get_close_matches

    names = {fold(name): name for name in valid}
    nearest = get_close_matches(fold(word)[:200], names, n=1, cutoff=0)
    return f"; did you mean '{names[nearest[0]]}'?" if nearest else ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
