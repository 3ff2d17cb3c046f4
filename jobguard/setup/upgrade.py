"""What this copy of jobguard makes of a server's policies, for `install` to say before it changes anything."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from jobguard.config.library import SourcedPolicy
from jobguard.config.selector import Selector
from jobguard.config.sources import Source
from jobguard.engine.policy import Policy
from jobguard.model.job import SWEEP_JOB, SWEEP_STEP, Job
from jobguard.model.patterns import JobsCalled, jobs_among
from jobguard.model.text import fold
from jobguard.model.windows.ranges import Hours
from jobguard.model.windows.reread import changed_meaning
from jobguard.runtime.guard import Guard
from jobguard.store.backend import SCHEMA_VERSION
from jobguard.store.store import Store


class Review(NamedTuple):
    upgrades: bool = False
    refused: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Policies that change their meaning, and sources that could not be read from here."""
    policy_paths: tuple[str, ...] = ()
    headers: int = 0
    sweep_command: str | None = None
    guarded: tuple[Job, ...] = ()
    """The attached jobs and the sweep job."""


def review(store: Store) -> Review:
    version = store.backend.installed_version()
    if version is None or version > SCHEMA_VERSION:
        return Review()
    server, snapshots = store.snapshots(every_job=True, any_version=True)
    jobs = [each.job for each in snapshots]
    attached = [each for each in snapshots if each.enrolment]
    guard = Guard(store)
    guard.jobs_called = jobs_among(job.name for job in jobs)
    libraries = list(dict.fromkeys(map(guard.library_of, attached))) or [guard.library(server)]

    unread = [source.problem for each in libraries for source in each.sources if source.unreachable]
    refused = [problem for each in libraries for problem in each.problems() if problem not in unread]
    notes = [f"{problem}, so the last good copies were checked instead" for problem in unread]
    in_force = {
        (entry.source.name, entry.name): (entry, policy) for each in libraries for entry, policy in each.policies()
    }
    for snapshot in attached:
        library = guard.library_of(snapshot)
        for selected in guard.select(snapshot).policies:
            if selected.stale and fold(selected.name) not in library.entries:
                entry = SourcedPolicy(selected.name, Source(selected.copy.source), selected.copy.definition)
                refused += [entry.fault(f"its last good copy: {selected.fault}")] if selected.fault else []
                if selected.policy:
                    in_force[entry.source.name, entry.name] = entry, selected.policy
    paths = [each.root for each in libraries if each.root]
    if version == 1:
        for entry, policy in in_force.values():
            changes = [*_changed_entries(policy), *_changed_selection(entry, jobs, guard.jobs_called)]
            changes += ["is now read, through a link to its folder"] if _is_behind_a_link(entry, paths) else []
            if policy.notifier:
                changes.append(f"its notifier '{policy.notifier}' now gets every notice about its jobs")
            notes += map(entry.fault, changes)
    sweep = next((job.step(SWEEP_STEP) for job in jobs if job.name == SWEEP_JOB), None)
    return Review(
        upgrades=version < SCHEMA_VERSION,
        refused=tuple(dict.fromkeys(refused)),
        notes=tuple(dict.fromkeys(notes)),
        policy_paths=tuple(paths),
        headers=sum(bool(each.enrolment and each.enrolment.header) for each in attached),
        sweep_command=sweep.command if sweep else None,
        guarded=tuple(each.job for each in snapshots if each.enrolment or each.job.name == SWEEP_JOB),
    )


def _changed_entries(policy: Policy) -> Iterator[str]:
    for key, value in policy:
        for entry in value if isinstance(value, tuple) else ():
            if isinstance(entry, Hours) and (change := changed_meaning(entry, deny=key == "deny")):
                yield f"{key} = '{entry}' {change}"


def _changed_selection(entry: SourcedPolicy, jobs: list[Job], jobs_called: JobsCalled) -> Iterator[str]:
    """Version 1 let one job's exact name stand for any other that differs only in case, spacing or dashes."""
    selector = Selector.read(entry.raw) or Selector()
    if not any(jobs_called(each.text) for each in (*selector.jobs, *selector.exclude)):
        return
    for job in jobs:
        selects = selector.selects(job, jobs_called)
        if selects != selector.selects(job, lambda name: ()):
            yield f"{'now' if selects else 'no longer'} selects the job '{job.name}'"


def _is_behind_a_link(entry: SourcedPolicy, roots: list[str]) -> bool:
    folder = os.path.dirname(entry.source.name)
    while any(folder.startswith(os.path.join(root, "")) for root in roots):
        if os.path.islink(folder):
            return True
        folder = os.path.dirname(folder)
    return False
