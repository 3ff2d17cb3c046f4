"""The settings of a job and its schedules that jobguard may override."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from jobguard.model.job import Alert, Job
from jobguard.model.schedule import Schedule

V = TypeVar("V")


@dataclass(frozen=True)
class Setting(ABC, Generic[V]):
    """One setting, whose values are of the type `V`."""

    name: ClassVar[str]
    """As `jobguard.overrides` has it."""
    when_overridden: ClassVar[str]
    """How `status` says so."""

    schedule_id: int = 0
    """0 for a setting of the job itself."""

    @abstractmethod
    def read(self, job: Job) -> V | None:
        """None if the schedule is no longer the job's."""

    @abstractmethod
    def undo(self, job: Job, override: "Override") -> Job:
        """The job as it was before the override."""


class Override(NamedTuple):
    """A setting that jobguard changed."""

    setting: Setting[Any]
    original: Any
    applied: Any
    operator: str | None = None
    """The name of an alert's original operator."""
    policy: str | None = None


class EmailAlert(Setting[Alert]):
    name, when_overridden = "email", "e-mail muted"

    def read(self, job: Job) -> Alert:
        return job.email

    def undo(self, job: Job, override: Override) -> Job:
        return job._replace(email=override.original, operator=override.operator)


class PageAlert(Setting[Alert]):
    name, when_overridden = "page", "pager muted"

    def read(self, job: Job) -> Alert:
        return job.page

    def undo(self, job: Job, override: Override) -> Job:
        return job._replace(page=override.original)


class Enabled(Setting[bool]):
    name, when_overridden = "enabled", "disabled"

    def read(self, job: Job) -> bool:
        return job.enabled

    def undo(self, job: Job, override: Override) -> Job:
        """Only a person enables a job again, so policies see it disabled."""
        return job


class DeleteLevel(Setting[int]):
    name, when_overridden = "delete_level", "being deleted"

    def read(self, job: Job) -> int:
        return job.delete_level

    def undo(self, job: Job, override: Override) -> Job:
        return job._replace(delete_level=override.original)


class FirstStart(NamedTuple):
    """When a schedule begins, as Agent's YYYYMMDD and HHMMSS."""

    date: int
    time: int


class ScheduleStart(Setting[FirstStart]):
    name, when_overridden = "schedule_start", "schedule moved"

    def read(self, job: Job) -> FirstStart | None:
        schedule = job.schedule(self.schedule_id)
        return FirstStart(schedule.active_start_date, schedule.active_start_time) if schedule else None

    def undo(self, job: Job, override: Override) -> Job:
        start: FirstStart = override.original
        return _with_schedule(job, self.schedule_id, active_start_date=start.date, active_start_time=start.time)


class ScheduleEnabled(Setting[bool]):
    name, when_overridden = "schedule_enabled", "schedule switched"

    def read(self, job: Job) -> bool | None:
        schedule = job.schedule(self.schedule_id)
        return schedule.enabled if schedule else None

    def undo(self, job: Job, override: Override) -> Job:
        return _with_schedule(job, self.schedule_id, enabled=override.original)


EMAIL, PAGE, ENABLED, DELETE_LEVEL = EmailAlert(), PageAlert(), Enabled(), DeleteLevel()


def _with_schedule(job: Job, schedule_id: int, **columns: Any) -> Job:
    def changed(schedule: Schedule) -> Schedule:
        return schedule._replace(**columns) if schedule.schedule_id == schedule_id else schedule

    return job._replace(schedules=tuple(map(changed, job.schedules)))
