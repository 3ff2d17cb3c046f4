"""Reads policy files and table rows as far as their structure goes. Nothing is validated here."""

import io
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jobguard.model.errors import JobguardError
from jobguard.model.text import fold, fold_name, suggestion

LARGEST_SOURCE = 2_000_000
MOST_POLICIES = 5000
TABLE = "jobguard.policies"
_SECTIONS = ("policy", "notifier")


class Source(NamedTuple):
    """A file, a folder that cannot be listed, or a row."""

    name: str
    policies: Mapping[str, Any] = {}
    notifiers: Mapping[str, Any] = {}
    problem: str | None = None
    """Why some or all of it could not be read."""

    @property
    def is_row(self) -> bool:
        return is_row(self.name)


def is_row(source: str) -> bool:
    return source.startswith(f"{TABLE} row ")


def read_toml(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_SOURCE + 1)
        if len(data) > LARGEST_SOURCE:
            raise JobguardError(f"{path}: is larger than {LARGEST_SOURCE:,} bytes; split it")
        text = io.StringIO(data.decode(json.detect_encoding(data)), newline=None).read()
        if "\xa0" in text:
            # Text pasted from a web page has no-break spaces in its indents and around its equals signs.
            text = re.sub(r"(?m)^[\w. \xa0-]+=[ \xa0]*|^[ \xa0]+", lambda found: found[0].replace("\xa0", " "), text)
        return tomllib.loads(text)
    except OSError as error:
        raise JobguardError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeError as error:
        raise JobguardError(f"{path}: is not UTF-8 or UTF-16 text ({error}); save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise JobguardError(f"{path}: is not valid TOML: {error}{_where(error)}") from None


def _where(error: BaseException) -> str:
    text = str(error)
    if "backslash" in text or "Unescaped" in text or "hex value" in text:
        return "; put a path in single quotes, as in 'D:\\temp'"
    if "Invalid value" in text or "Expected newline" in text:
        return '; text goes in straight quotes, as in for = "3h"'
    return ""


def from_path(path: str) -> Iterator[Source]:
    """A file, or every `*.toml` under a folder. Hidden files and editors' lock files are passed over."""
    path = os.path.abspath(path)
    if not os.path.isdir(path):
        yield _from_file(path)
        return
    unlisted: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=unlisted.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(".toml") and not name.startswith((".", "~$")):
                yield _from_file(os.path.join(folder, name))
    for error in unlisted:
        yield Source(error.filename, problem=f"{error.filename}: cannot be read ({error.strerror})")


def _from_file(path: str) -> Source:
    try:
        return from_document(path, read_toml(path))
    except JobguardError as error:
        return Source(path, problem=str(error))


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


def from_rows(policies: Sequence[Mapping[str, Any]], windows: Sequence[Mapping[str, Any]]) -> Iterator[Source]:
    ranges: dict[str, list[Mapping[str, Any]]] = {}
    for row in windows:
        ranges.setdefault(fold(row["policy"]), []).append(row)
    for row in policies:
        name = row["name"].strip()
        source = f"{TABLE} row '{name}'"
        try:
            yield Source(source, {name: _row_settings(row, ranges.pop(fold(name), []))})
        except (ValueError, RecursionError) as error:
            yield Source(source, {name: None}, problem=f"{source}: {error}")
    for rows in ranges.values():
        name = rows[0]["policy"].strip()
        yield Source(f"{TABLE} row '{name}'", problem=f"jobguard.windows: there is no row '{name}' in {TABLE}")


def _row_settings(row: Mapping[str, Any], ranges: list[Mapping[str, Any]]) -> dict[str, Any]:
    if len(row["settings"]) > LARGEST_SOURCE:
        raise ValueError(f"its settings are longer than {LARGEST_SOURCE:,} characters")
    try:
        settings = json.loads(row["settings"], object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"its settings are not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError('its settings are not a JSON object, such as {"jobs": ["ETL"]}')
    if fold_name(str(settings.setdefault("kind", row["kind"]))) != fold_name(row["kind"]):
        raise ValueError(f"its kind is '{row['kind']}', but its settings say '{settings['kind']}'")
    for each in ranges:
        key = "deny" if each["is_deny"] else "allow"
        entries = settings.get(key, [])
        opens, closes = (each[column].strip().removesuffix(".0000000") for column in ("start_time", "end_time"))
        entry = f"{each['weekday'].strip()} {opens}-{closes}"
        settings[key] = [*(entries if isinstance(entries, list) else [entries]), entry]
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would let the last of two equal keys win silently. A null is as good as no key."""
    if len(dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"its settings give '{max(keys, key=keys.count)}' twice")
    return {key: value for key, value in pairs if value is not None}
