"""The next stretches in which a policy lets work start."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from jobguard.model.windows.calendar import LOOK_AHEAD, Stretch

OpenTimes = Callable[[datetime, datetime], Iterable[Stretch] | None]


class Opening(NamedTuple):
    opens: datetime
    """Now, if it is open already."""
    closes: datetime | None
    """None if it is still open at the end of the look-ahead."""


def next_openings(open_times: OpenTimes, now: datetime, most: int) -> list[Opening] | None:
    """None if time plays no part in the policy."""
    # A window that opens every other minute is not asked for a year of openings.
    for period in (timedelta(days=8), timedelta(days=64), LOOK_AHEAD):
        end = now + period
        stretches = open_times(now, end)
        if stretches is None:
            return None
        merged = _merged(stretches, now, end)
        if len(merged) > most:
            break
    return [Opening(opens, closes if closes < end else None) for opens, closes in merged[:most]]


def _merged(stretches: Iterable[Stretch], start: datetime, end: datetime) -> list[Stretch]:
    merged: list[Stretch] = []
    for opens, closes in sorted((opens.astimezone(UTC), closes.astimezone(UTC)) for opens, closes in stretches):
        opens, closes = max(opens, start), min(closes, end)
        if opens >= closes:
            continue
        if merged and opens <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(closes, merged[-1][1])
        else:
            merged.append((opens, closes))
    return merged
