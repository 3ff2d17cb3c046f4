"""Skips runs that start on a public holiday."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import cached_property
from typing import Self

import holidays
from pydantic import model_validator

from jobguard.api import Effect, Facts, Policy, Skip, Zone, hookimpl


class PublicHoliday(Policy):
    """Skips a run that starts on a public holiday."""

    kind = "public_holiday"
    goes_by_the_clock = True

    country: str
    """An ISO code, such as `DE`."""
    subdivision: str | None = None
    """A state or region, such as `BY`."""
    timezone: Zone | None = None
    """Whose midnight begins the holiday. The default is the server's."""

    @cached_property
    def calendar(self) -> holidays.HolidayBase:
        return holidays.country_holidays(self.country.upper(), subdiv=self.subdivision)

    @model_validator(mode="after")
    def _is_a_known_place(self) -> Self:
        try:
            _ = self.calendar
        except NotImplementedError as error:
            raise ValueError(f"has no calendar: {error}") from None
        return self

    def decide(self, facts: Facts) -> Iterator[Effect]:
        zone = self.timezone or facts.zone
        day = facts.now.astimezone(zone).date()
        if name := self.calendar.get(day):
            while day in self.calendar:
                day += timedelta(days=1)
            yield Skip(f"it is {name}", until=datetime.combine(day, time(), zone))

    def changes_ahead(self, facts: Facts, end: datetime) -> Iterator[datetime]:
        """Each midnight. With this, the policy works under a header in T-SQL too."""
        zone = self.timezone or facts.zone
        day = facts.now.astimezone(zone).date()
        while (midnight := datetime.combine(day, time(), zone)) < end:
            yield midnight
            day += timedelta(days=1)

    def forbids(self, facts: Facts) -> bool:
        return True


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [PublicHoliday]
