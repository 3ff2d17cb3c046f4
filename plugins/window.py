"""The `window` policy."""

from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, GetCoreSchemaHandler, ValidationInfo, model_validator
from pydantic_core import CoreSchema, core_schema

from jobguard.api import (
    Calendar,
    Cron,
    Effect,
    Facts,
    Holidays,
    Hours,
    Many,
    Notify,
    Parsed,
    Policy,
    Remark,
    Remember,
    Skip,
    Stop,
    Zone,
    hookimpl,
)

MOST_ENTRIES = {("allow", "deny"): 1000, ("allow_cron", "deny_cron"): 200, ("holidays",): 1000}
MOST_CHARACTERS = 50_000


def _in_lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _holiday(text: str) -> str:
    Holidays(text)
    return text


@lru_cache(maxsize=16)
def _holidays(texts: tuple[str, ...]) -> Holidays:
    """One for all of a window's entries, so that each month is worked out once."""
    return Holidays(*texts)


class _ReadWithHolidays:
    """Like `Parsed(Hours)`, but each entry is given the window's holidays."""

    def _read(self, value: object, info: ValidationInfo) -> Hours | None:
        if isinstance(value, list | dict) or value is None:
            raise ValueError("should be a single value")
        if "holidays" not in info.data:  # They were refused, and the window with them.
            return None
        return Hours(str(value), _holidays(info.data["holidays"]))

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            self._read,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )


Entries = Many[Annotated[Hours, _ReadWithHolidays()]]
CronEntries = Many[Annotated[Cron, Parsed(Cron)]]


class Window(Policy):
    """Skips a run that starts outside every allow entry (if any is given) or inside a deny entry."""

    kind = "window"
    gives_way = True
    watches_runs = True
    goes_by_the_clock = True

    # Declared first, because the entries are read with it.
    holidays: Many[Annotated[str, Parsed(_holiday)]] = ()
    """Country codes such as `US` or `DE-BY`, dates, or both. They define `holidays` and `business days` in entries."""
    allow: Entries = ()
    """Days, time ranges and spans in which a run may start. A range includes its last minute."""
    deny: Entries = ()
    """Days, time ranges and spans in which it may not. A run may start as the range ends."""
    allow_cron: CronEntries = ()
    """Cron entries for minutes in which a run may start."""
    deny_cron: CronEntries = ()
    """Cron entries for minutes in which it may not."""
    timezone: Zone | None = None
    """An IANA or Windows name. The default is the server's."""
    on_close: Annotated[Literal["finish", "notify", "stop"], BeforeValidator(_in_lower_case)] = "finish"
    """What to do with a run that outlasts the allowed hours: `finish`, `notify` or `stop`. A stop is not a failure."""

    @model_validator(mode="before")
    @classmethod
    def _is_within_limits(cls, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        characters = 0
        for keys, most in MOST_ENTRIES.items():
            entries = [entry for key in keys for entry in _listed(settings.get(key, ()))]
            if len(entries) > most:
                raise ValueError(f"has {len(entries):,} entries in {' and '.join(keys)}; the limit is {most:,}")
            characters += sum(len(str(entry)) for entry in entries)
        if characters > MOST_CHARACTERS:
            raise ValueError(f"has {characters:,} characters in its entries; the limit is {MOST_CHARACTERS:,}")
        return settings

    @model_validator(mode="after")
    def _has_an_entry(self) -> Self:
        if not (self.allow or self.deny or self.allow_cron or self.deny_cron):
            raise ValueError("needs allow, deny, allow_cron or deny_cron")
        return self

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar([*self.allow, *self.allow_cron], [*self.deny, *self.deny_cron])

    def decide(self, facts: Facts) -> Iterator[Effect]:
        zone = self.timezone or facts.zone
        if facts.running_since:
            yield from self._on_closing(facts, facts.running_since, zone)
        elif not self.calendar.is_open(facts.now, zone):
            denied = self.calendar.denied_by(facts.now, zone)
            reason = f"inside the blackout {denied}" if denied else "outside the allowed hours"
            yield Skip(reason, self.calendar.next_open(facts.now, zone))

    def _on_closing(self, facts: Facts, began: datetime, zone: tzinfo) -> Iterator[Effect]:
        if self.on_close == "finish" or facts.run_once or self.calendar.is_open(facts.now, zone):
            return
        stretches = self.calendar.open_between(began, facts.now, zone)
        shut = max((closes for _, closes in stretches if began < closes <= facts.now), default=None)
        if shut is None:
            return
        yield Remark("running past its window")
        if self.on_close == "stop":
            yield Stop(f"its allowed hours ended at {facts.show(shut)}")
        elif facts.memory.get("warned") != began.timestamp():
            run = f"The run that started at {facts.show(began)}"
            yield Notify("long_running", f"{run} is still going, but its allowed hours ended at {facts.show(shut)}.")
            yield Remember({"warned": began.timestamp()})

    def forbids(self, facts: Facts) -> bool:
        return True

    def evidence(self, facts: Facts) -> str:
        zone = self.timezone or facts.zone
        entries = {"allows": [*self.allow, *self.allow_cron], "denies": [*self.deny, *self.deny_cron]}
        rules = "".join(f"; {verb} {' | '.join(map(str, each))}" for verb, each in entries.items() if each)
        return f"it is {facts.now.astimezone(zone):%a %H:%M} in {zone}{rules}"

    def changes_ahead(self, facts: Facts, end: datetime) -> Iterable[datetime]:
        return self.calendar.turning_points(facts.now, end, self.timezone or facts.zone)

    def open_times(self, start: datetime, end: datetime, zone: tzinfo) -> Iterable[tuple[datetime, datetime]]:
        return self.calendar.open_between(start, end, self.timezone or zone)


def _listed(value: object) -> Iterable[object]:
    return value if isinstance(value, list | tuple) else [value]


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Window]
