"""The `delay` policy."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import Field, model_validator

from jobguard.api import (
    Count,
    Duration,
    Effect,
    Facts,
    MoveSchedule,
    Notify,
    Policy,
    Remember,
    Skip,
    count,
    format_duration,
    hookimpl,
)

_SECOND = timedelta(seconds=1)
_YEAR = timedelta(days=365)


class Delay(Policy):
    """After some failures in a row, skips every start until a time has passed since the last one ended."""

    kind = "delay"
    gives_way = True

    failures: Count
    """How many failures in a row start a delay. With 3, the job is delayed after the third, the sixth, and so on."""
    length: Duration = Field(alias="for")
    """How long the first delay lasts. A start exactly at its end is still skipped."""
    factor: float = Field(default=1, ge=1, le=1000)
    """While the job keeps failing, each delay is this many times as long as the one before."""
    max: Duration | None = None
    """The longest delay. Without it, delays stop growing at a year."""
    move_schedule: bool = False
    """Also move the job's own schedules, so that Agent does not start it meanwhile."""

    @model_validator(mode="after")
    def _max_is_reachable(self) -> Self:
        if self.max and self.max < self.length:
            raise ValueError(f"has max = {format_duration(self.max)}, which is shorter than its first delay")
        return self

    def decide(self, facts: Facts) -> Iterator[Effect]:
        delay = self._latest(facts)
        if (until := self._until(delay, facts)) and facts.now <= until:
            reason = f"delayed after {count(delay['streak'], 'failure')} in a row"
            yield Skip(reason, until + _SECOND)
            moves = list(self._moves(facts, until)) if self.move_schedule else []
            yield from moves
            if (facts.starting or moves) and not facts.run_once and not delay["told"]:
                delay["told"] = True
                yield Notify(
                    "delayed",
                    f"The job is {reason}, so every start is skipped through {facts.show(until)}. "
                    "To end the delay early, run `jobguard resume` on the job.",
                )
        if delay != facts.memory:
            yield Remember(delay)

    def changes_ahead(self, facts: Facts, end: datetime) -> Iterator[datetime]:
        if until := self._until(self._latest(facts), facts):
            yield until + _SECOND

    def evidence(self, facts: Facts) -> str:
        delay = self._latest(facts)
        until = self._until(delay, facts)
        latest = f"; the latest delay is set to end at {facts.show(until)}" if until else ""
        earned_at = delay.get("streak", 0) + self.failures
        return (
            f"{count(facts.record.streak, 'failure')} in a row so far; the next delay begins after {earned_at}{latest}"
        )

    def _latest(self, facts: Facts) -> dict[str, Any]:
        """The latest delay that this streak has earned; empty if there is none."""
        record = facts.record
        delay = dict(facts.memory) if facts.memory.get("streak_id") == record.streak_id else {}
        if delay:
            # The record puts right a failure that was dated in the future.
            delay["from"] = min(delay["from"], record.failure_times[-1])
        if record.streak - delay.get("streak", 0) < self.failures:
            return delay
        return {
            "streak_id": record.streak_id,
            "streak": record.streak,
            "number": delay.get("number", 0) + 1,
            "from": record.failure_times[-1],
            "told": False,
        }

    def _until(self, delay: dict[str, Any], facts: Facts) -> datetime | None:
        if not delay or (facts.resumed and facts.resumed.timestamp() >= delay["from"]):
            return None
        length, longest = self.length, self.max or max(self.length, _YEAR)
        for _ in range(delay["number"] - 1 if self.factor > 1 else 0):
            length = min(length * self.factor, longest)
        return (datetime.fromtimestamp(delay["from"], UTC) + length).replace(microsecond=0)

    def _moves(self, facts: Facts, until: datetime) -> Iterator[MoveSchedule]:
        quiet_from = facts.now + _SECOND * facts.starting
        for schedule in facts.job.schedules:
            if start := schedule.postponed(quiet_from, until, facts.zone):
                yield MoveSchedule(schedule.schedule_id, start)


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Delay]
