"""Finds jobs whose policies make them wait for each other in a circle."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from jobguard.model.job import Job
from jobguard.model.text import fold

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def by_name_alone(name: str) -> Job:
    """Stands in for a job that has not been read, and so has no known category."""
    return Job("", name, _LONG_AGO, _LONG_AGO)


def circle_from(name: str, waits_for: Callable[[str], Iterable[str]]) -> str | None:
    """In words, a shortest circle that leads from a job back to it."""
    paths, seen = [[name]], set()
    for path in paths:
        for other in waits_for(path[-1]):
            if fold(other) == fold(name):
                return "its jobs wait for each other in a circle: " + " needs ".join(
                    f"'{each}'" for each in [*path, other]
                )
            if fold(other) not in seen:
                seen.add(fold(other))
                paths.append([*path, other])
    return None
