"""The `window` policy."""

from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Annotated, Self

from pydantic import model_validator

from jobguard.api import Calendar, Cron, Effect, Facts, Hours, Many, Parsed, Policy, Skip, Zone, hookimpl

Entries = Many[Annotated[Hours, Parsed(Hours)]]
CronEntries = Many[Annotated[Cron, Parsed(Cron)]]


class Window(Policy):
    """Skips a run that starts outside every allow entry (if any is given) or inside a deny entry."""

    kind = "window"

    allow: Entries = ()
    """Days and time ranges in which a run may start. A range includes its last minute."""
    deny: Entries = ()
    """Days and time ranges in which it may not. A run may start as the range ends."""
    allow_cron: CronEntries = ()
    """Cron entries for minutes in which a run may start."""
    deny_cron: CronEntries = ()
    """Cron entries for minutes in which it may not."""
    timezone: Zone | None = None
    """An IANA or Windows name. The default is the server's."""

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
        if not self.calendar.is_open(facts.now, zone):
            denied = self.calendar.denied_by(facts.now, zone)
            reason = f"inside the blackout {denied}" if denied else "outside the allowed hours"
            yield Skip(reason, self.calendar.next_open(facts.now, zone))

    def forbids(self, facts: Facts) -> bool:
        return True

    def evidence(self, facts: Facts) -> str:
        zone = self.timezone or facts.zone
        entries = {"allows": [*self.allow, *self.allow_cron], "denies": [*self.deny, *self.deny_cron]}
        rules = "".join(f"; {verb} {' | '.join(map(str, each))}" for verb, each in entries.items() if each)
        return f"it is {facts.now.astimezone(zone):%a %H:%M} in {zone}{rules}"

    def open_times(self, start: datetime, end: datetime, zone: tzinfo) -> Iterable[tuple[datetime, datetime]]:
        return self.calendar.open_between(start, end, self.timezone or zone)


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Window]
