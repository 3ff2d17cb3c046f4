"""The `on_demand` policy."""

from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from jobguard.api import (
    Claim,
    Condition,
    Effect,
    Facts,
    HasRequests,
    Notify,
    Policy,
    QueuePolicy,
    Remember,
    Skip,
    Sleep,
    Start,
    count,
    hookimpl,
)

_NONE_OPEN = Skip("no request is waiting", lost=False)
_NONE_DUE = Skip("requests are waiting, but none is due to run now", lost=False)


class OnDemand(QueuePolicy):
    """Runs the job only while requests are due, and switches its schedule off when none is open."""

    kind = "on_demand"

    @model_validator(mode="after")
    def _methods_fit_together(self) -> Self:
        if not self.method:
            raise ValueError("needs at least one method")
        for name in self.method:
            if not 0 < len(name) <= 128 or name != name.strip():
                raise ValueError(f"has the method {name!r}; a name is 1 to 128 characters with no space around")
        if len({name.lower() for name in self.method}) < len(self.method):
            raise ValueError("has two methods whose names differ only in letter case")
        if len({workload.drained for workload in self.method.values()}) > 1:
            raise ValueError("mixes run = 'steps' with other workloads; give those a job of their own")
        return self

    def decide(self, facts: Facts) -> Iterator[Effect]:
        queue = facts.queue
        if queue is None:
            if not facts.memory:
                yield Notify("policy_error", "The job has no queue yet. Run `jobguard attach` on it again.")
            yield Remember({"told": True})
        elif not queue.due:
            yield _NONE_DUE if queue.open else _NONE_OPEN
            if not queue.needs_schedule:
                yield Sleep()
        else:
            yield from self._claims()
            schedule = facts.job.schedule(queue.schedule_id)
            if (
                not facts.starting
                and schedule
                and not schedule.enabled
                and schedule.is_active_at(facts.now, facts.zone)
            ):
                yield Start("requests are due, but the job's schedule is still off", since=queue.due_from)

    def conditions(self) -> list[Condition]:
        return [HasRequests(self._claims(), _NONE_OPEN, _NONE_DUE)]

    def _claims(self) -> list[Claim]:
        """A drain claims for itself."""
        methods = {} if self.drained else self.method
        return [Claim(name, each.attempts, round(each.retry_after.total_seconds())) for name, each in methods.items()]

    def evidence(self, facts: Facts) -> str:
        if facts.queue is None:
            return "the job has no queue until it is attached again"
        return f"{count(facts.queue.open, 'open request')}, {facts.queue.due} due"


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [OnDemand]
