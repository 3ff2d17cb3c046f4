"""Reads policy files and table rows as far as their structure goes. Nothing is validated here."""

import io
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from jobguard.engine.isolation import within
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import PolicyRow, WindowRow
from jobguard.model.text import fold, fold_name, suggestion

LARGEST_SOURCE = 2_000_000
MOST_POLICIES = 5000
READ_SECONDS = 10.0
TABLE = "jobguard.policies"
_SECTIONS = ("policy", "notifier")
_MOST_KEY_PARTS = 50
# tomllib needs memory by the square of a key's parts.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{_MOST_KEY_PARTS}}}"
_ON_PURPOSE = "To have no policies there, keep a *.toml file with only a comment"


class Source(NamedTuple):
    """A file, a folder that cannot be listed, or a row."""

    name: str
    policies: Mapping[str, Any] = {}
    notifiers: Mapping[str, Any] = {}
    problem: str | None = None
    """Why some or all of it could not be read."""
    unreachable: bool = False
    """True if the problem is that this machine or login cannot open it."""

    @property
    def is_row(self) -> bool:
        return is_row(self.name)


def is_row(source: str) -> bool:
    return source.startswith(f"{TABLE} row ")


class UnreadableError(JobguardError):
    """A file or folder cannot be opened."""


def read_text(path: str) -> str:
    """A file as an editor or PowerShell saves it."""
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_SOURCE + 1)
        if len(data) > LARGEST_SOURCE:
            raise JobguardError(f"{path}: is larger than {LARGEST_SOURCE:,} bytes; split it")
        return io.StringIO(data.decode(json.detect_encoding(data)), newline=None).read()
    except OSError as error:
        raise UnreadableError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeError as error:
        raise JobguardError(f"{path}: is not UTF-8 or UTF-16 text ({error}); save it as UTF-8") from None


def read_toml(path: str) -> dict[str, Any]:
    try:
        text = read_text(path)
        if not text.strip():
            raise JobguardError(f"{path}: is empty, as a failed copy or save leaves it. {_ON_PURPOSE}")
        if text.count(".") >= _MOST_KEY_PARTS and re.search(_LONG_KEY, text):
            raise JobguardError(f"{path}: has a key with more than {_MOST_KEY_PARTS} dotted parts")
        if "\xa0" in text:
            # Text pasted from a web page has no-break spaces in its indents and around its equals signs.
            text = re.sub(r"(?m)^[\w. \xa0-]+=[ \xa0]*|^[ \xa0]+", lambda found: found[0].replace("\xa0", " "), text)
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = str(error).partition("; use sys.")[0]  # Python's advice on a huge number is for programmers.
        raise JobguardError(f"{path}: is not valid TOML: {cause}{_where(error)}") from None


def _where(error: BaseException) -> str:
    text = str(error)
    if "backslash" in text or "Unescaped" in text or "hex value" in text:
        return "; put a path in single quotes, as in 'D:\\temp'"
    if "Invalid value" in text or "Expected newline" in text:
        return '; text goes in straight quotes, as in for = "3h"'
    return ""


def from_path(path: str) -> list[Source]:
    """A file, or every `*.toml` under a folder. Hidden files and editors' lock files are passed over."""
    path = os.path.abspath(path)
    if not os.path.isdir(path):
        return [_from_file(path)]
    return list(_from_folder(path, seen=set())) or [Source(path, problem=emptied(path))]


def from_path_in_time(path: str) -> list[Source]:
    """A share that has hung is a broken source like any other."""
    try:
        return within(READ_SECONDS, partial(from_path, path))
    except JobguardError as error:
        return [_unreachable(os.path.abspath(path), str(error))]


def emptied(folder: str) -> str:
    return f"{folder}: has no *.toml file. {_ON_PURPOSE}"


def _from_folder(folder: str, seen: set[str]) -> Iterator[Source]:
    """Links are followed, and what several of them lead to is read once."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda each: (each.is_symlink(), each.name))
    except OSError as error:
        yield _unreachable(folder, error.strerror)
        return
    real_folder = os.path.realpath(folder)
    seen.add(real_folder)
    for entry in entries:
        is_folder = os.path.isdir(entry.path)
        is_dead_link = entry.is_symlink() and not os.path.exists(entry.path)
        if entry.name.startswith((".", "~$")) or not (
            is_folder or is_dead_link or entry.name.lower().endswith(".toml")
        ):
            continue
        real = (
            os.path.realpath(entry.path) if is_folder or entry.is_symlink() else os.path.join(real_folder, entry.name)
        )
        if real in seen:
            continue
        seen.add(real)
        if is_dead_link:
            yield _unreachable(entry.path, "it is a link to something that is not there")
        elif is_folder:
            yield from _from_folder(entry.path, seen)
        else:
            yield _from_file(entry.path)


def _unreachable(path: str, why: str | None) -> Source:
    return Source(path, problem=f"{path}: cannot be read ({why})", unreachable=True)


def _from_file(path: str) -> Source:
    try:
        return from_document(path, read_toml(path))
    except JobguardError as error:
        return Source(path, problem=str(error), unreachable=isinstance(error, UnreadableError))


def from_document(name: str, document: Mapping[str, Any]) -> Source:
    problem = None
    for key, value in document.items():
        if key not in _SECTIONS:
            problem = f"{name}: '{key}' is outside any [policy.NAME] table{suggestion(key, _SECTIONS)}"
        elif not isinstance(value, dict):
            return Source(name, problem=f"{name}: each {key} needs a table of its own, written [{key}.NAME]")
    if len(document.get("policy", ())) > MOST_POLICIES:
        return Source(name, problem=f"{name}: has more than {MOST_POLICIES:,} policies")
    return Source(name, document.get("policy", {}), document.get("notifier", {}), problem)


def from_rows(policies: Sequence[PolicyRow], windows: Sequence[WindowRow]) -> Iterator[Source]:
    ranges: dict[str, list[WindowRow]] = {}
    for window in windows:
        ranges.setdefault(fold(window.policy), []).append(window)
    for row in policies:
        name = row.name.strip()
        source = f"{TABLE} row '{name}'"
        try:
            yield Source(source, {name: _row_settings(row, ranges.pop(fold(name), []))})
        except (ValueError, RecursionError) as error:
            yield Source(source, {name: None}, problem=f"{source}: {error}")
    for rows in ranges.values():
        name = rows[0].policy.strip()
        yield Source(f"{TABLE} row '{name}'", problem=f"jobguard.windows: there is no row '{name}' in {TABLE}")


def _row_settings(row: PolicyRow, ranges: list[WindowRow]) -> dict[str, Any]:
    if len(row.settings) > LARGEST_SOURCE:
        raise ValueError(f"its settings are longer than {LARGEST_SOURCE:,} characters")
    try:
        settings = json.loads(row.settings, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"its settings are not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError('its settings are not a JSON object, such as {"jobs": ["ETL"]}')
    if fold_name(str(settings.setdefault("kind", row.kind))) != fold_name(row.kind):
        raise ValueError(f"its kind is '{row.kind}', but its settings say '{settings['kind']}'")
    for each in ranges:
        key = "deny" if each.is_deny else "allow"
        entries = settings.get(key, [])
        opens, closes = (time.strip().removesuffix(".0000000") for time in (each.start_time, each.end_time))
        entry = f"{each.weekday.strip()} {opens}-{closes}"
        settings[key] = [*(entries if isinstance(entries, list) else [entries]), entry]
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would let the last of two equal keys win silently. A null is as good as no key."""
    if len(dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"its settings give '{max(keys, key=keys.count)}' twice")
    return {key: value for key, value in pairs if value is not None}
