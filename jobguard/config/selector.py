"""Which jobs a policy, or a command, selects."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jobguard.model.errors import JobguardError
from jobguard.model.job import SELF_TEST_JOB, SWEEP_JOB, Job
from jobguard.model.snapshot import Snapshot
from jobguard.model.text import fold, matches, suggestion


class Selector(NamedTuple):
    """Folded patterns. It is read apart from the rest of a policy, so a check validates only its own."""

    jobs: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @classmethod
    def of(cls, jobs: Iterable[str] = (), categories: Iterable[str] = (), exclude: Iterable[str] = ()) -> "Selector":
        return cls(tuple(map(fold, jobs)), tuple(map(fold, categories)), tuple(map(fold, exclude)))

    @classmethod
    def read(cls, definition: object) -> "Selector | None":
        """None if the definition does not say which jobs it is for."""
        if not isinstance(definition, Mapping):
            return None
        values: list[Any] = [definition.get(key, []) for key in cls._fields]
        selector = cls.of(*(map(str, value if isinstance(value, list) else [value]) for value in values))
        return selector if selector.jobs or selector.categories else None

    def selects(self, job: Job) -> bool:
        return self.fits(fold(job.name), fold(job.category))

    def fits(self, name: str, category: str) -> bool:
        """Like `selects`, for a name and a category that are folded already."""
        if name == SWEEP_JOB or name.startswith(SELF_TEST_JOB):
            return name in self.jobs
        if self.jobs and not any(matches(pattern, name) for pattern in self.jobs):
            return False
        if self.categories and not any(matches(pattern, category) for pattern in self.categories):
            return False
        return not any(matches(pattern, name) for pattern in self.exclude)

    def names(self, job: Job) -> bool:
        """Whether the job is given by its own name, not by a wildcard or a category."""
        return fold(job.name) in self.jobs


def chosen(snapshots: list[Snapshot], selector: Selector, noun: str = "job") -> list[Snapshot]:
    """The jobs that a command names. A name or a pattern that fits none is an error."""
    for pattern in selector.jobs:
        alone = Selector((pattern,))
        if not any(alone.selects(each.job) for each in snapshots):
            names = [each.job.name for each in snapshots]
            raise JobguardError(f"No {noun} matches '{pattern}'{suggestion(pattern, names) or '.'}")
    found = [each for each in snapshots if selector.selects(each.job)]
    if not found:
        raise JobguardError(f"No {noun} matches that selection.")
    return found


class SelectorIndex:
    """Finds the selectors that fit a job without trying every one, which a sweep would do for every job."""

    def __init__(self) -> None:
        self._by_start: dict[str, list[tuple[str, Selector | None]]] = {}

    def add(self, key: str, selector: Selector | None) -> None:
        """None may concern any job."""
        for pattern in (selector and selector.jobs) or ("*",):
            start = pattern.partition("*")[0].partition("?")[0]
            self._by_start.setdefault(start, []).append((key, selector))

    def fitting(self, name: str, category: str) -> set[str]:
        """The keys for a folded name and category."""
        near = (each for length in range(len(name) + 1) for each in self._by_start.get(name[:length], ()))
        return {key for key, selector in near if selector is None or selector.fits(name, category)}
