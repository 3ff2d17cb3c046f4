"""What every use case works with: a store, the plugins, and where the policies are."""

import os
from collections.abc import Sequence
from functools import cache

from jobguard.config import sources
from jobguard.config.library import Library
from jobguard.engine.catalog import Catalog
from jobguard.engine.opinions import Selected, Selection
from jobguard.model.errors import JobguardError
from jobguard.model.patterns import JobsCalled
from jobguard.model.snapshot import Server, Snapshot
from jobguard.runtime.gather import Gatherer
from jobguard.store.store import Store


class Guard:
    """It reads each policy file once, so make another (or call `forget`) to see later edits."""

    def __init__(
        self,
        store: Store,
        path: str | None = None,
        *,
        catalog: Catalog | None = None,
        inline: Sequence[sources.Source] = (),
    ) -> None:
        """Without a `path`, a job's policy files are in its own folder if it has one, and else in the server's."""
        self.store, self.catalog, self.inline = store, catalog or Catalog(), inline
        self.path = path and os.path.abspath(path)
        self._libraries: dict[str | None, Library] = {}
        self._rows: object = None
        self.jobs_called: JobsCalled = cache(store.job_names)
        """It asks the server, and is needed only where a policy's name for a job is not that job's exact name."""

    def forget(self) -> None:
        self._libraries.clear()
        self.jobs_called = cache(self.store.job_names)

    def know_jobs(self, jobs_called: JobsCalled) -> None:
        """For a caller that has read every job, and can spare the server those questions."""
        self._libraries.clear()
        self.jobs_called = jobs_called

    def library(self, server: Server, recorded_path: str | None = None) -> Library:
        path, rows = self.path or recorded_path or server.policy_path, (server.policy_rows, server.window_rows)
        if rows != self._rows:
            self._libraries, self._rows = {}, rows
        if path not in self._libraries:
            found = [*self.inline, *(sources.from_path_in_time(path) if path else ()), *sources.from_rows(*rows)]
            self._libraries[path] = Library(found, self.catalog, path, self.jobs_called, server.name)
        return self._libraries[path]

    def library_of(self, snapshot: Snapshot) -> Library:
        return self.library(snapshot.server, snapshot.enrolment and snapshot.enrolment.policy_path)

    def select(self, snapshot: Snapshot) -> Selection:
        enrolment = snapshot.enrolment
        selection = self.library_of(snapshot).select(snapshot.job, enrolment.policies if enrolment else ())
        if enrolment and enrolment.sql_header:
            return for_a_timetable(selection)
        return selection if enrolment is None or enrolment.header else without_header(selection, snapshot.job.name)

    def gathered(self, snapshot: Snapshot, gatherer: Gatherer | None = None) -> Selection:
        """The job's policies, each with the outside facts that it asks for."""
        return (gatherer or Gatherer(self.store)).gather(self.select(snapshot), snapshot, self.library_of(snapshot))

    def attached(self, name: str | None = None, job_id: str | None = None) -> Snapshot:
        """A job that was made again, or that carries a copy of the header, is enrolled first."""
        snapshot = self.store.snapshot(name, job_id=job_id)
        if snapshot.enrolment is None:
            self.store.adopt(snapshot.job.job_id)
            snapshot = self.store.snapshot(job_id=snapshot.job.job_id)
        if snapshot.enrolment is None:
            raise JobguardError(f"The job '{snapshot.job.name}' is not attached. Run `jobguard attach` on it.")
        return snapshot

    def distrust_step(self, snapshot: Snapshot) -> None:
        """For a check or a drain that a step started. The script of a job that is new here can name any folder."""
        if snapshot.enrolment and snapshot.enrolment.arrived:
            self.path = None


def for_a_timetable(selection: Selection) -> Selection:
    """A policy that a header in T-SQL cannot enforce has a fault."""

    def checked(each: Selected) -> Selected:
        if each.policy is None or each.policy.fits_a_timetable():
            return each
        return each._replace(
            fault=f"its kind '{each.copy.definition['kind']}' cannot say its skips ahead, as a header in T-SQL needs. "
            "Attach the job with --python-header, or exclude it from the policy."
        )

    return selection._replace(policies=tuple(map(checked, selection.policies)))


def without_header(selection: Selection, job_name: str) -> Selection:
    """Policies that need a header become problems."""

    def refused(each: Selected) -> bool:
        return each.policy is not None and each.policy.needs_header

    problems = [
        f"The policy '{each.name}' needs a header, which the job '{job_name}' does not have. "
        "Attach the job with one, or exclude it from the policy."
        for each in filter(refused, selection.policies)
    ]
    policies = tuple(each for each in selection.policies if not refused(each))
    return selection._replace(policies=policies, problems=(*selection.problems, *problems))
