"""Finds the jobs that a command names, and reads no others where the names are exact."""

from jobguard.config.selector import Selector, chosen
from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.model.snapshot import Server, Snapshot
from jobguard.store.store import Store

_MOST_READ_SINGLY = 20


def find_jobs(store: Store, selector: Selector | None) -> tuple[Server, list[Snapshot]]:
    """With no selector, every job. A recreated or copied one is given as its first check or sweep will find it."""
    server, snapshots = _named(store, selector) or store.snapshots(every_job=True)
    return server, as_adopted(store, chosen(snapshots, selector) if selector else snapshots)


def as_adopted(store: Store, snapshots: list[Snapshot]) -> list[Snapshot]:
    if all(each.enrolment for each in snapshots):
        return snapshots
    return list(map(store.roster().as_adopted, snapshots))


def _named(store: Store, selector: Selector | None) -> tuple[Server, list[Snapshot]] | None:
    names = sorted(set(selector.exact_names if selector else ()), key=str.casefold)
    if not 0 < len(names) <= _MOST_READ_SINGLY:
        return None
    try:
        snapshots = [store.snapshot(name) for name in names]
    except UnreachableError:
        raise
    except JobguardError:
        return None  # The search of every job finds a name that is nearly right, or suggests one.
    return (snapshots[0].server, snapshots) if [each.job.name for each in snapshots] == names else None
