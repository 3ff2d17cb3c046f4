"""What a workload gives as its result, turned into what is kept for each request."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jobguard.engine.secrets import has_secrets, hiding_secrets
from jobguard.engine.workload import Workload
from jobguard.model.numbers import Exact
from jobguard.store.parameters import LONGEST_RESULT, as_json
from jobguard.store.results import ResultSet

_LARGEST_FILE = 10_000_000
_FOR_JSON = "JSON_F52E2B61"
"""How the name begins that SQL Server gives to the column of FOR JSON."""


def from_rows(found: ResultSet) -> Any:
    """An object for each row, or what FOR JSON wrote. Binary values become hex, as SSMS shows them."""
    if len(found.columns) == 1 and found.columns[0].startswith(_FOR_JSON):
        return json.loads("".join(row[0] or "" for row in found.rows) or "null", parse_float=Exact.read)
    names = [name or f"column {number}" for number, name in enumerate(found.columns, 1)]
    return [
        {
            name: f"0x{value.hex().upper()}" if isinstance(value, bytes) else value
            for name, value in zip(names, row, strict=True)
        }
        for row in found.rows
    ]


def from_file(path: Path) -> Any:
    """In UTF-8 or UTF-16, as PowerShell may write it."""
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"its file has more than {_LARGEST_FILE:,} bytes")
    try:
        return json.loads(path.read_bytes(), parse_float=Exact.read)
    except ValueError as error:
        raise ValueError(f"its file is not JSON ({error})") from None


def hidden(text: str, workload: Workload) -> str:
    """JSON with no secret of the workload's in any of its strings or numbers."""

    def hide(found: re.Match[str]) -> str:
        value = json.loads(found[0]) if found[0].startswith('"') else found[0]
        shown = hiding_secrets(value, workload)
        return found[0] if shown == value else as_json(shown)

    return re.sub(r'"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*', hide, text) if has_secrets(workload) else text


def by_request(result: object, request_ids: Sequence[int], *, batched: bool) -> dict[int, str]:
    """Each request's result as JSON. A batch's is a list, whose objects say by their `id` whose they are."""
    if not batched:
        shares = {request_ids[0]: result}
    elif isinstance(result, list) and all(isinstance(each, dict) and each.get("id") in request_ids for each in result):
        shares = {each["id"]: each for each in result}
    else:
        raise ValueError("a batch's result must be a list of objects, each with the id of one of its requests")
    texts = {request_id: as_json(share) for request_id, share in shares.items()}
    if any(len(text) > LONGEST_RESULT for text in texts.values()):
        raise ValueError(f"it is longer than {LONGEST_RESULT:,} characters")
    return texts
