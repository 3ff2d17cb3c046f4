"""The `auto_delete` policy."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Self

from pydantic import model_validator

from jobguard.api import (
    Delete,
    Disable,
    Effect,
    Facts,
    Notify,
    Parsed,
    Policy,
    Remember,
    Skip,
    hookimpl,
    instant,
    parse_duration,
    parse_moment,
    why_undeletable,
)

_WEEK, _LEAST_WARNING = timedelta(weeks=1), timedelta(days=3)
_instant = lru_cache(maxsize=64)(instant)


def _date_or_age(text: str) -> datetime | timedelta:
    if re.match(r"\s*(\d{8}|\d+\s*[^\w\s:]\s*\d+\s*[^\w\s:]\s*\d)", text):
        return parse_moment(text)
    try:
        age = parse_duration(text)
    except ValueError as error:
        raise ValueError(f"is not a date such as 2027-12-31, and as an age it {error}") from None
    if not age:
        raise ValueError("must be longer than zero")
    return age


class AutoDelete(Policy):
    """Once a job has expired, its steps no longer run, and it is archived and deleted."""

    kind = "auto_delete"
    needs_header = False
    gives_way = True

    after: Annotated[datetime | timedelta, Parsed(_date_or_age)]
    """When the job expires: a date and time, or an age since it was created. A date alone means that day's end."""

    @model_validator(mode="after")
    def _cannot_select_everything(self) -> Self:
        def names_something(patterns: tuple[str, ...]) -> bool:
            return bool(patterns) and all(pattern.strip("*? ") for pattern in patterns)

        if not names_something(self.jobs) and not names_something(self.categories):
            patterns = list(self.jobs or self.categories)
            raise ValueError(f"would delete any job: {patterns} has wildcards alone, so it needs a category")
        return self

    def decide(self, facts: Facts) -> Iterator[Effect]:
        expires = self._expires(facts)
        if facts.now < expires:
            return
        reason = f"it expired at {facts.show(expires)}"
        memory = dict(facts.memory) if facts.memory.get("since") == facts.since.timestamp() else {}
        memory["since"] = facts.since.timestamp()
        deletes = expires
        if expires <= facts.since:
            announced = datetime.fromtimestamp(memory.get("announced", facts.now.timestamp()), UTC)
            deletes = max(facts.since + _WEEK, announced + _LEAST_WARNING)
            if "announced" not in memory:
                memory["announced"] = facts.now.timestamp()
                yield Notify(
                    "expiring",
                    f"The job no longer runs, because {reason}. It will be deleted from {facts.show(deletes)} "
                    "unless the policy changes.",
                )
        obstacle = why_undeletable(facts.job, facts.queue)
        if obstacle and memory.get("obstacle") != obstacle:
            memory["obstacle"] = obstacle
            yield Notify(
                "not_deleted", f"The job no longer runs, because {reason}. It cannot be deleted, because {obstacle}."
            )
        yield Remember(memory)
        if facts.now >= deletes and not obstacle:
            yield Delete(reason)
        elif facts.has_header:
            yield Skip(reason, firm=True, lost=False)
        elif facts.job.enabled:
            yield Disable(reason)

    def changes_ahead(self, facts: Facts, end: datetime) -> list[datetime]:
        return [self._expires(facts)]

    def forbids(self, facts: Facts) -> bool:
        return facts.now >= self._expires(facts) - _WEEK

    def evidence(self, facts: Facts) -> str:
        return f"the job's expiry time is {facts.show(self._expires(facts))}"

    def _expires(self, facts: Facts) -> datetime:
        if isinstance(self.after, timedelta):
            return facts.job.created + self.after
        return _instant(self.after, facts.zone)


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [AutoDelete]
