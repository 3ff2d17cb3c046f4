"""The `overdue` policy."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from pydantic import model_validator

from jobguard.api import Duration, Effect, Facts, Notify, Policy, Remark, Remember, format_duration, hookimpl

_QUIET_AFTER_A_RUN = timedelta(seconds=5)
"""Agent drops a start that falls due so soon after the job's last run."""


class Lateness(NamedTuple):
    since: datetime
    why: str


class Overdue(Policy):
    """Sends `overdue` when a job has not succeeded in time, whatever the cause, and `on_time` when it has again."""

    kind = "overdue"
    needs_header = False
    watches_runs = True

    no_success_for: Duration | None = None
    """The longest time from the end of one success to the end of the next."""
    late_by: Duration | None = None
    """How soon the job must succeed after a scheduled start or a request is due. Include the time that a run takes."""
    remind: Duration = timedelta(days=1)
    """How often `overdue` is sent again."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not (self.no_success_for or self.late_by):
            raise ValueError("needs no_success_for, late_by or both")
        return self

    def decide(self, facts: Facts) -> Iterator[Effect]:
        told, now = facts.memory.get("told"), facts.now.timestamp()
        late = self._lateness(facts, facts.paused_until)
        if late:
            yield Remark(f"overdue since {facts.show(late.since)}")
            if told is None or abs(now - told) >= self.remind.total_seconds():
                yield Notify("overdue", f"{late.why}.{_likely_cause(facts)}")
                yield Remember({"told": now})
        elif told is not None and facts.standby:
            yield Remember({})
        elif told is not None and not self._lateness(facts, None):  # A pause gives it time, but does not end it.
            yield Notify("on_time", f"The job is no longer overdue. {_last_success(facts)}.")
            yield Remember({})

    def evidence(self, facts: Facts) -> str:
        if facts.standby:
            return "the job is meant to run on another replica, so it cannot be overdue here"
        late = self._lateness(facts, facts.paused_until)
        return late.why if late else "the job is on time"

    def _lateness(self, facts: Facts, pause_ends: datetime | None) -> Lateness | None:
        if facts.standby:
            return None
        counted_from = facts.record.last_success or facts.since
        counted_from = max(counted_from, facts.active_since or counted_from)
        if self.no_success_for and facts.now - counted_from > self.no_success_for:
            why = f"The job has not succeeded for more than {format_duration(self.no_success_for)}"
            return Lateness(counted_from + self.no_success_for, f"{why}. {_last_success(facts)}")
        due = self.late_by and _due(facts, counted_from, facts.now - self.late_by)
        if self.late_by and due and facts.now - (since := max(due, pause_ends or due)) > self.late_by:
            why = f"A run was due at {facts.show(due)}, and none succeeded within {format_duration(self.late_by)}"
            return Lateness(since + self.late_by, f"{why}. {_last_success(facts)}")
        return None


def _due(facts: Facts, counted_from: datetime, latest: datetime) -> datetime | None:
    """An on-demand job's schedule calls for no work by itself."""
    if facts.queue is None:
        return facts.first_due(counted_from + _QUIET_AFTER_A_RUN, latest) if counted_from < latest else None
    oldest = facts.queue.due_from if facts.queue.open else None
    return facts.first_open(max(oldest, facts.active_since or oldest), latest) if oldest else None


def _last_success(facts: Facts) -> str:
    success = facts.record.last_success
    return f"Its last success ended at {facts.show(success)}" if success else "It has no successful run on record"


def _likely_cause(facts: Facts) -> str:
    if facts.running_since:
        return f" It has been running since {facts.show(facts.running_since)}."
    if not facts.job.enabled:
        return " It is disabled."
    if facts.paused_until and facts.now < facts.paused_until:
        return f" It is paused until {facts.show(facts.paused_until)}."
    return " Its last run failed, not counting skips." if facts.record.streak else ""


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Overdue]
