"""Which jobs a policy, or a command, selects."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jobguard.model.errors import JobguardError, NoMatchError
from jobguard.model.job import Job
from jobguard.model.patterns import LIKE_HINT, JobsCalled, Pattern, jobs_among, looks_like_sql
from jobguard.model.snapshot import Snapshot
from jobguard.model.text import fold, suggestion


class Selector(NamedTuple):
    """It is read apart from the rest of a policy, so a check validates only its own."""

    jobs: tuple[Pattern, ...] = ()
    categories: tuple[Pattern, ...] = ()
    exclude: tuple[Pattern, ...] = ()

    @classmethod
    def of(cls, jobs: Iterable[str] = (), categories: Iterable[str] = (), exclude: Iterable[str] = ()) -> "Selector":
        return cls(*(tuple(map(Pattern.of, texts)) for texts in (jobs, categories, exclude)))

    @classmethod
    def read(cls, definition: object) -> "Selector | None":
        """None if the definition does not say which jobs it is for, or says it in LIKE's wildcards."""
        if not isinstance(definition, Mapping):
            return None
        values: list[Any] = [definition.get(key, []) for key in cls._fields]
        selector = cls.of(*(map(str, value if isinstance(value, list) else [value]) for value in values))
        wanted = (*selector.jobs, *selector.categories)
        return selector if wanted and not any(looks_like_sql(each.text) for each in wanted) else None

    def selects(self, job: Job, jobs_called: JobsCalled) -> bool:
        if self.jobs and not any(each.selects(job.name, jobs_called) for each in self.jobs):
            return False
        if self.categories and not any(each.fits(job.category) for each in self.categories):
            return False
        if job.is_jobguards:
            return self.names(job)
        return not any(each.selects(job.name, jobs_called) for each in self.exclude)

    def names(self, job: Job) -> bool:
        """Whether the job is given by its own name, not by a wildcard or a category."""
        name = fold(job.name)
        return any(each.folded == name for each in self.jobs)

    @property
    def exact_names(self) -> list[str]:
        """The names of the only jobs that it can select. Empty if it takes a search to find them."""
        has_wildcard = any("*" in each.text or "?" in each.text for each in self.jobs)
        return [] if has_wildcard or self.exclude else [each.text for each in self.jobs]


def is_for_server(definition: object, server: str | None) -> bool:
    """False only if a policy's `servers` is valid and leaves this one out, so a mistake in it is still reported."""
    wanted = definition.get("servers", []) if isinstance(definition, Mapping) else []
    wanted = wanted if isinstance(wanted, list) else [wanted]
    is_valid = all(isinstance(each, str) and each.strip() and not looks_like_sql(each) for each in wanted)
    if not (server and wanted and is_valid):
        return True
    names = server, _short_name(server)
    return any(any(map(Pattern.of(each).fits, names)) or _short_name(each) == fold(server) for each in wanted)


def _short_name(server: str) -> str:
    """`tcp:sql01.corp.example\\prod,1433` is how people reach the server that calls itself `SQL01\\PROD`."""
    return fold(re.sub(r"(?i)^\s*tcp:|\.[^\\,]*|,.*", "", server))


def chosen(snapshots: list[Snapshot], selector: Selector, noun: str = "job") -> list[Snapshot]:
    """The jobs that a command names. A name or a pattern that fits none is an error."""
    jobs = [each.job for each in snapshots]
    jobs_called = jobs_among(job.name for job in jobs)
    for pattern in (*selector.jobs, *selector.exclude):
        if looks_like_sql(pattern.text) and not jobs_called(pattern.text):
            raise JobguardError(f"'{pattern.text}' {LIKE_HINT}.")
    named: set[str] = set()
    for pattern in selector.jobs:
        # To a command, as to the procedures, a job's exact name is that job alone even if it has a `*`.
        exact = [job.name for job in jobs if job.name == pattern.text]
        names = exact or [job.name for job in jobs if Selector((pattern,)).selects(job, jobs_called)]
        if not names:
            hint = suggestion(pattern.text, [job.name for job in jobs])
            raise NoMatchError(f"No {noun} matches '{pattern.text}'", hint or ".", pattern.text)
        named.update(names)
    found = [
        each
        for each in snapshots
        if (each.job.name in named or not selector.jobs) and selector.selects(each.job, jobs_called)
    ]
    if not found:
        raise NoMatchError(f"No {noun} matches that selection")
    return found


class SelectorIndex:
    """Finds the selectors that select a job without trying every one, which a sweep would do for every job."""

    def __init__(self) -> None:
        self._by_start: dict[str, list[tuple[str, Selector | None]]] = {}

    def add(self, key: str, selector: Selector | None) -> None:
        """None may concern any job."""
        patterns = [each.folded for each in selector.jobs] if selector else []
        for pattern in patterns or ["*"]:
            start = pattern.partition("*")[0].partition("?")[0]
            self._by_start.setdefault(start, []).append((key, selector))

    def selecting(self, job: Job, jobs_called: JobsCalled) -> set[str]:
        name = fold(job.name)
        near = (each for length in range(len(name) + 1) for each in self._by_start.get(name[:length], ()))
        return {key for key, selector in near if selector is None or selector.selects(job, jobs_called)}
