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
    """A clause that names the valid word that this one nearly is. Empty if there is none."""
    from difflib import get_close_matches

    typed = fold(word)[:200]
    names = {fold(name): name for name in valid}
    near = [name for name in get_close_matches(typed, names, n=10, cutoff=0.5) if _is_slip(typed, name)]
    if not near and len(typed) >= 4:  # The start of a name, or the city of a time zone.
        near = sorted((name for name in names if name.startswith(typed) or name.endswith(f"/{typed}")), key=len)
    return f"; did you mean '{names[near[0]]}'?" if near else ""


def _is_slip(typed: str, name: str) -> bool:
    """Whether one slip of the fingers turns a name into what was typed, or two in a longer word that starts right."""
    return _within_slips(typed, name, 2 if len(typed) >= 6 and typed[0] == name[0] else 1)


def _within_slips(one: str, other: str, slips: int) -> bool:
    """A slip is a letter added, dropped or changed, or two letters swapped."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if one == other or not slips:
        return one == other
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within_slips(*rest, slips - 1) for rest in rests)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
