"""The `time_limit` policy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Self

from pydantic import model_validator

from jobguard.api import (
    Effect,
    Facts,
    Notify,
    Parsed,
    Policy,
    Remark,
    Remember,
    Stop,
    format_duration,
    hookimpl,
    parse_duration,
)

_SHORTEST_BY_MULTIPLE, _LARGEST_MULTIPLE = timedelta(minutes=1), 1000


@dataclass(frozen=True)
class Limit:
    """A duration, or a multiple of the job's usual length."""

    length: timedelta | None = None
    times: float = 0

    @classmethod
    def read(cls, text: str) -> "Limit":
        if found := re.fullmatch(r"\s*(\d{1,9}(?:\.\d{1,9})?)\s*[xX×]\s*", text):
            if not 1 < float(found[1]) <= _LARGEST_MULTIPLE:
                raise ValueError(f"must be more than 1x, and at most {_LARGEST_MULTIPLE}x")
            return cls(times=float(found[1]))
        try:
            length = parse_duration(text)
        except ValueError as error:
            raise ValueError(f"is not a multiple such as 3x, and as a length it {error}") from None
        if not length:
            raise ValueError("must be longer than zero")
        return cls(length)

    def __str__(self) -> str:
        return format_duration(self.length) if self.length else f"{self.times:g}x"

    def for_job(self, facts: Facts) -> timedelta | None:
        """None while too few runs have succeeded to say what is usual."""
        if self.length or facts.usual_length is None:
            return self.length
        return max(facts.usual_length * self.times, _SHORTEST_BY_MULTIPLE)

    def in_words(self, facts: Facts) -> str:
        length = self.for_job(facts)
        if length is None:
            return f"{self} its usual length, once three runs have succeeded"
        return str(self) if self.length else f"{format_duration(length)} ({self} its usual length)"


class TimeLimit(Policy):
    """Sends `long_running` about a run that takes too long, or stops it. A stop counts as a failure."""

    kind = "time_limit"
    needs_header = False
    watches_runs = True

    warn_after: Annotated[Limit, Parsed(Limit.read)] | None = None
    """When to warn: a duration, or a multiple such as `3x` of the median of the last ten successful runs."""
    stop_after: Annotated[Limit, Parsed(Limit.read)] | None = None
    """When to stop the run, in the same form. A protected job that is not named exactly only gets the warning."""

    @model_validator(mode="after")
    def _warns_before_it_stops(self) -> Self:
        warn, stop = self.warn_after, self.stop_after
        if not (warn or stop):
            raise ValueError("needs warn_after, stop_after or both")
        if (
            warn
            and stop
            and (warn.length > stop.length if warn.length and stop.length else warn.times > stop.times > 0)
        ):
            raise ValueError(f"has warn_after = {warn}, which comes after stop_after = {stop}")
        return self

    def decide(self, facts: Facts) -> Iterator[Effect]:
        began = facts.running_since
        if began is None:
            return
        warn_limits = [self.warn_after, self.stop_after if facts.protected else None]
        if passed := next((each for each in warn_limits if _is_passed(each, facts)), None):
            yield Remark("running long")
            if facts.memory.get("warned") != began.timestamp():
                text = f"The run that started at {facts.show(began)} has taken more than {passed.in_words(facts)}."
                yield Notify("long_running", text)
                yield Remember({"warned": began.timestamp()})
        if self.stop_after and not facts.protected and _is_passed(self.stop_after, facts):
            yield Stop(f"it has taken more than {self.stop_after.in_words(facts)}", failure=True)

    def evidence(self, facts: Facts) -> str:
        limits = {
            "sends a warning": self.warn_after,
            "would stop the job, were it not protected," if facts.protected else "stops the run": self.stop_after,
        }
        return "it " + " and ".join(f"{verb} after {limit.in_words(facts)}" for verb, limit in limits.items() if limit)


def _is_passed(limit: Limit | None, facts: Facts) -> bool:
    length = limit.for_job(facts) if limit else None
    return bool(length and facts.running_since and facts.now - facts.running_since > length)


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [TimeLimit]
