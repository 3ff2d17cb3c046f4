"""What this copy of jobguard makes of a server's policies, for `install` to say before it changes anything."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from jobguard.config.library import Library, SourcedPolicy
from jobguard.config.selector import Selector
from jobguard.config.sources import Source, from_path
from jobguard.engine.catalog import Catalog
from jobguard.engine.policy import Policy
from jobguard.model.job import SWEEP_JOB, SWEEP_STEP, Job
from jobguard.model.launcher import Launcher, read_command
from jobguard.model.patterns import JobsCalled, jobs_among
from jobguard.model.roster import has_header_steps
from jobguard.model.snapshot import Enrolment, Server, Snapshot
from jobguard.model.text import fold
from jobguard.model.windows.ranges import Hours
from jobguard.model.windows.reread import changed_meaning
from jobguard.runtime.coverage import missing_guard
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
    launcher: Launcher | None = None
    """How the sweep job, or else the server's record, starts jobguard."""
    guarded: tuple[Snapshot, ...] = ()
    """The attached jobs and the sweep job."""
    unguarded: tuple[str, ...] = ()
    """The jobs that an enforced policy selects and nothing guards."""


def review(store: Store | None, new_folder: str | None = None) -> Review:
    """`new_folder` is the policy folder that the server is about to be given."""
    version = store.backend.installed_version() if store else None
    if store is None or version is None or version > SCHEMA_VERSION:
        found = from_path(new_folder) if new_folder else []
        return Review(refused=tuple(Library(found, Catalog()).problems()))
    server, snapshots = _with_folder(*store.snapshots(every_job=True, any_version=True), new_folder, version)
    jobs = [each.job for each in snapshots]
    attached = [each for each in snapshots if each.enrolment]
    guard = Guard(store)
    guard.jobs_called = jobs_among(job.name for job in jobs)
    libraries = list(dict.fromkeys(map(guard.library_of, attached)))
    libraries += [] if guard.library(server) in libraries else [guard.library(server)]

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
        notes += _newly_selected(guard, attached)
    sweep = next((job.step(SWEEP_STEP) for job in jobs if job.name == SWEEP_JOB), None)
    written = read_command(sweep.command) if sweep else None
    return Review(
        upgrades=version < SCHEMA_VERSION,
        refused=tuple(dict.fromkeys(refused)),
        notes=tuple(dict.fromkeys(notes)),
        policy_paths=tuple(paths),
        headers=sum(bool(each.enrolment and each.enrolment.checks_in_python) for each in attached),
        launcher=written.launcher if written else server.launcher,
        guarded=tuple(each for each in snapshots if each.enrolment or each.job.name == SWEEP_JOB),
        unguarded=tuple(
            each.job.name for each in snapshots if not has_header_steps(each.job) and missing_guard(guard, each)
        ),
    )


def _with_folder(
    server: Server, snapshots: list[Snapshot], new_folder: str | None, version: int
) -> tuple[Server, list[Snapshot]]:
    """As they will be afterwards. Upgrading version 1 gives the server the folder that most of its jobs have."""
    folders = Counter(each.enrolment.policy_path for each in snapshots if each.enrolment and each.enrolment.policy_path)
    commonest = min(folders, key=lambda folder: (-folders[folder], folder), default=None)
    old_folder = commonest if version == 1 else server.policy_path
    server = server._replace(policy_path=new_folder or old_folder)

    def moved(enrolment: Enrolment | None) -> Enrolment | None:
        follows = new_folder and enrolment and enrolment.policy_path == old_folder
        return enrolment._replace(policy_path=None) if enrolment and follows else enrolment

    return server, [each._replace(server=server, enrolment=moved(each.enrolment)) for each in snapshots]


def _newly_selected(guard: Guard, attached: list[Snapshot]) -> Iterator[str]:
    """Under version 1, a job that was attached with no folder had the tables' policies alone."""
    for snapshot in attached:
        if snapshot.enrolment and snapshot.enrolment.policy_path is None:
            had = {each.name for each in snapshot.enrolment.policies}
            for copy in (each.copy for each in guard.select(snapshot).policies if each.name not in had):
                yield f"{copy.source}: policy '{copy.name}': now selects the job '{snapshot.job.name}'"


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
