"""What jobguard knows about jobs that are not attached, and about attached ones that are gone."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from jobguard.model.header import OURS, start_behind_header
from jobguard.model.inspection import checks_in_sql
from jobguard.model.job import Job
from jobguard.model.snapshot import Enrolment, Snapshot


class Inheritance(NamedTuple):
    """What a job stands to take over from the attached job whose name it has."""

    enrolment: Enrolment
    has_overrides: bool


class Unattached(NamedTuple):
    """A job with no guard that the sweep has nothing more to say about."""

    job_id: str
    job_name: str
    by_choice: bool
    """True if a person detached or undeleted it, and false if it has been announced."""


class Gone(NamedTuple):
    job_id: str
    last_name: str
    gone_since: datetime | None
    gone_told: bool | None
    notify: str | None
    policy_path: str | None
    open_requests: int


class Orphans(NamedTuple):
    """The open requests of a job that is not attached, or is gone."""

    job_id: str
    method: str
    """One of their methods."""
    due_from: datetime
    was_attached: bool
    gone_since: datetime | None
    was_told: bool
    """Within a day."""

    @property
    def text(self) -> str:
        why = "has been deleted" if self.was_attached else "is not attached"
        return (
            f"Requests for '{self.method}' are waiting, but their job {why}, so nothing will run them. "
            "Attach a job whose policy has that method, or `jobguard cancel` them."
        )


class Roster(NamedTuple):
    successors: Mapping[str, Inheritance] = {}
    unattached: Sequence[Unattached] = ()
    gone: Sequence[Gone] = ()
    orphans: Sequence[Orphans] = ()

    def as_adopted(self, snapshot: Snapshot) -> Snapshot:
        """A recreated or copied job as its first check or sweep will find it. Any other is left as it is."""
        job = snapshot.job
        if snapshot.enrolment:
            return snapshot
        inheritance = self.successors.get(job.job_id)
        enrolment = inheritance.enrolment if inheritance else None
        if has_header_steps(job):
            leads_to = start_behind_header(job.steps)
            enrolment = enrolment or Enrolment(arrived="copy")
            in_sql = checks_in_sql(job.steps)
            in_sql = enrolment.sql_header if in_sql is None else in_sql
            enrolment = enrolment._replace(header=True, sql_header=in_sql, start_step=leads_to or enrolment.start_step)
        return snapshot._replace(enrolment=enrolment)

    def notes_on(self, jobs: Collection[Job]) -> dict[str, Unattached]:
        """The row of each job that has one, by its id. A row whose job is gone passes to a job of the same name."""
        ids = {job.job_id for job in jobs}
        orphans = {row.job_name.lower(): row for row in self.unattached if row.job_id not in ids}
        found = {job.job_id: orphans[job.name.lower()] for job in jobs if job.name.lower() in orphans}
        return found | {row.job_id: row for row in self.unattached if row.job_id in ids}


def has_header_steps(job: Job) -> bool:
    return any(step.name in OURS for step in job.steps)
