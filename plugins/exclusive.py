"""The `exclusive` policy."""

from collections.abc import Iterator
from datetime import timedelta

from jobguard.api import (
    Condition,
    Count,
    Duration,
    Effect,
    Facts,
    HasPlace,
    Policy,
    Skip,
    TakePlace,
    count,
    hookimpl,
    make_up,
)


class Exclusive(Policy):
    """Limits how many of its jobs run at once. The sweep starts the others in turn, the longest waiting first."""

    kind = "exclusive"
    makes_up_starts = True
    takes_places = True
    watches_runs = True

    limit: Count = 1
    """How many of the jobs may run at once."""
    wait: Duration = timedelta(hours=12)
    """How long a skipped start waits for its turn. After that, a `missed` notice is sent."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        yield TakePlace(self.limit)
        if facts.running_since:
            return
        skip = self._skip(facts.holders[0]) if len(facts.holders) >= self.limit else None
        if skip:
            yield skip
        yield from make_up(facts, facts.deferred, self.wait, skip.reason if skip else None)

    def conditions(self) -> list[Condition]:
        return [HasPlace(self.limit, otherwise=self._skip("{holder}"))]

    def _skip(self, holder: str) -> Skip:
        others = f" and {count(self.limit - 1, 'other job')} are" if self.limit > 1 else " is"
        return Skip(f"it must wait its turn while '{holder}'{others} running", deferred=True)

    def forbids(self, facts: Facts) -> bool:
        return True

    def evidence(self, facts: Facts) -> str:
        holders = ", ".join(map(repr, facts.holders)) or "no other job"
        verb = "are" if facts.holders[1:] else "is"
        return f"{holders} {verb} running under this policy, which allows {count(self.limit, 'job')} at a time"


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Exclusive]
