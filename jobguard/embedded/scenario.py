"""The scenario file."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from jobguard.config.sources import Source, from_document, read_toml
from jobguard.config.validate import faults_of
from jobguard.engine.settings import Duration, Many, Name, Parsed, Wait, Whole, Zone
from jobguard.model.errors import JobguardError
from jobguard.model.text import fold_name, fold_value, suggestion
from jobguard.model.times import DAY, TIME, hhmmss_of, instant, parse_moment, parse_time, to_msdb
from jobguard.store.requests import MOST_PRIORITY

M = TypeVar("M", bound=BaseModel)
LONGEST = timedelta(days=3660)
_NEEDS_JOB = ("enable", "disable", "start", "run_once", "pause", "resume", "recreate", "rename", "delete")


def _time(text: str) -> int:
    if not re.fullmatch(TIME, fold_value(text)):
        raise ValueError("is not a time such as 02:00")
    return parse_time(fold_value(text))


def _times(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(rf"({TIME}) ?(?:-|to) ?({TIME})", fold_value(text))):
        raise ValueError("is not a range such as 08:00-20:00")
    return parse_time(found[1]), parse_time(found[2])


Moment = Annotated[datetime, Parsed(partial(parse_moment, day_ends=False))]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _choices_in_any_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return table | {key: fold_name(str(table[key])) for key in ("do", "on_error", "agent_cache") if key in table}


class ScheduleTable(_Table):
    every: Duration | None = None
    at: Annotated[int, Parsed(_time)] | None = None
    between: Annotated[tuple[int, int], Parsed(_times)] = (0, 86399)
    enabled: bool = True
    msdb: dict[str, int] = {}

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if (self.every is None) == (self.at is None) and not (self.msdb and self.every is None):
            raise ValueError("needs either every or at")
        if self.every and (self.every.microseconds or (self.every > DAY and self.every % DAY)):
            raise ValueError("repeats by a length that Agent cannot: use whole seconds up to a day, or whole days")
        return self

    def columns(self, first_day: date) -> dict[str, int]:
        """The arguments of `sp_add_jobschedule`."""
        opens, closes = self.between if self.at is None else (self.at % 86400, 86399)
        days, seconds = (self.every.days, self.every.seconds) if self.every else (1, 0)
        unit, size = next((unit, size) for unit, size in ((8, 3600), (4, 60), (2, 1)) if seconds % size == 0)
        return {
            "enabled": int(self.enabled),
            "freq_type": 4,
            "freq_interval": max(days, 1),
            "freq_subday_type": unit if seconds else 1,
            "freq_subday_interval": seconds // size,
            "active_start_date": to_msdb(datetime.fromordinal(first_day.toordinal() - (0 < closes < opens)))[0],
            "active_start_time": hhmmss_of(opens),
            "active_end_time": hhmmss_of(min(closes, 86399)),
        } | self.msdb


class JobTable(_Table):
    schedules: Many[str] = ()
    category: Name | None = None
    operator: str | None = None
    duration: Wait = timedelta(seconds=10)
    on_error: Literal["run", "fail"] | None = None
    fails: tuple[tuple[Moment, Moment], ...] = ()
    slow: tuple[tuple[Moment, Moment, Wait], ...] = ()
    enabled: bool = True
    created: Moment | None = None


class Event(_Table):
    at: Moment
    do: Literal[
        "enable", "disable", "start", "run_once", "pause", "resume",
        "purge_history", "sweep", "break_guard", "fix_guard", "submit", "cancel", "idle", "failover",
        "recreate", "rename", "delete", "stop_agent", "start_agent", "stop_sweep",
    ]  # fmt: skip
    job: str | None = None
    until: Moment | None = None
    method: str | None = None
    count: Annotated[int, Whole(1, 100_000)] = 1
    fails: bool = False
    start_now: bool = False
    wake: bool = True
    scripted: bool = False
    to: Name | None = None
    past_header: bool = False
    due: Moment | None = None
    priority: Annotated[int, Whole(-MOST_PRIORITY, MOST_PRIORITY)] = 0
    coalesce: str | None = None
    request: Annotated[int, Whole(1, 1_000_000_000)] | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needs = {"job": self.do in _NEEDS_JOB, "until": self.do == "pause", "method": self.do == "submit"}
        needs |= {"to": self.do == "rename", "request": self.do == "cancel"}
        for key, needed in needs.items():
            if needed and getattr(self, key) is None:
                raise ValueError(f"do = '{self.do}' needs {key}")
        return self


class Settings(_Table):
    timezone: Zone = ZoneInfo("UTC")
    start: Moment
    end: Moment
    agent_cache: Literal["live", "at_start"] = "live"
    sweep_every: Duration | None = None
    auto_attach: bool = False
    header: Literal["python", "sql"] = "python"
    description: str = ""
    server: Name | None = None
    databases: Many[Name] = ()
    schedule: dict[str, Any] = {}
    job: dict[str, Any] = {}
    event: tuple[Any, ...] = ()
    policy: Any = {}
    notifier: Any = {}


class Scenario:
    def __init__(self, name: str, document: dict[str, Any]) -> None:
        self.name = name
        self.settings = settings = self._read(Settings, document, "")
        self.zone = settings.timezone
        self.start, self.end = self.instant(settings.start).replace(microsecond=0), self.instant(settings.end)
        self.schedules = {
            key: self._read(ScheduleTable, each, f"schedule '{key}': ") for key, each in settings.schedule.items()
        }
        self.jobs = {key: self._read(JobTable, each, f"job '{key}': ") for key, each in settings.job.items()}
        self.events = [self._read(Event, each, f"event {at}: ") for at, each in enumerate(settings.event, 1)]
        self.policies: Source = from_document(name, {"policy": settings.policy, "notifier": settings.notifier})
        if faults := list(self._faults()):
            raise JobguardError("\n".join(f"{name}: {fault}" for fault in faults))

    @classmethod
    def load(cls, path: str) -> Self:
        return cls(path, read_toml(path))

    def instant(self, moment: datetime) -> datetime:
        return instant(moment, self.zone)

    def _read(self, model: type[M], table: object, where: str) -> M:
        try:
            return model.model_validate(table)
        except ValidationError as error:
            raise JobguardError("\n".join(f"{self.name}: {where}{each}" for each in faults_of(error, model))) from None

    def _faults(self) -> Iterator[str]:
        if not timedelta() <= self.end - self.start <= LONGEST:
            yield "end must come after start, by at most ten years"
        if not self.jobs:
            yield "there is no [job.NAME] table"
        for name, policy in self.policies.policies.items():
            if not self.settings.server and isinstance(policy, dict) and policy.get("servers"):
                yield f"policy '{name}' has servers, so say which one this is with server = 'NAME' at the top"
        for name, job in self.jobs.items():
            for schedule in job.schedules:
                if schedule not in self.schedules:
                    yield f"job '{name}': there is no schedule '{schedule}'{suggestion(schedule, self.schedules)}"
            if job.created and self.instant(job.created) < self.start:
                yield f"job '{name}': created = {job.created} is before start"
        names = [*self.jobs, *(event.to for event in self.events if event.to)]
        for number, event in enumerate(self.events, 1):
            if event.job and event.job.casefold() not in map(str.casefold, names):
                yield f"event {number}: there is no job '{event.job}'{suggestion(event.job, names)}"
            if self.instant(event.at) < self.start:
                yield f"event {number}: at = {event.at} is before start"
