"""The `depends` policy."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Self

from pydantic import model_validator

from jobguard.api import Duration, Effect, Facts, Many, Name, Policy, Skip, hookimpl, make_up

_MOST_JOBS = 100
_ENDINGS = {"failed": "failed", "unknown": "has no known outcome"}


class Depends(Policy):
    """Skips a job until certain other jobs have succeeded since its own last success. The sweep then starts it."""

    kind = "depends"
    makes_up_starts = True

    on: Many[Name]
    """The exact names of the jobs that must come first."""
    wait: Duration = timedelta(hours=12)
    """How long a skipped start waits for those jobs. After that, a `missed` notice is sent."""

    @model_validator(mode="after")
    def _names_some_jobs(self) -> Self:
        if not 0 < len(self.on) <= _MOST_JOBS:
            raise ValueError(f"needs 1 to {_MOST_JOBS} jobs in on")
        return self

    def other_jobs(self) -> Sequence[str]:
        return self.on

    def decide(self, facts: Facts) -> Iterator[Effect]:
        obstacle = self._obstacle(facts)
        if obstacle:
            yield Skip(obstacle, deferred=True)
        yield from make_up(facts, facts.deferred, self.wait, obstacle)

    def changes_ahead(self, facts: Facts, end: datetime) -> list[datetime]:
        """Its answer changes only as jobs run."""
        return []

    def forbids(self, facts: Facts) -> bool:
        return True

    def evidence(self, facts: Facts) -> str:
        return self._obstacle(facts) or f"{', '.join(map(repr, self.on))} succeeded since this job last did"

    def _obstacle(self, facts: Facts) -> str | None:
        own_success = facts.record.last_success_began
        for name, (job, record) in facts.others.items():
            work = record.last_work
            if job.running_since:
                return f"'{name}' is running"
            if work is None:
                return f"'{name}' has not run"
            if work.result != "succeeded":
                return f"the last run of '{name}' {_ENDINGS.get(work.result, f'was {work.result}')}"
            if own_success and work.ended <= own_success:
                return f"'{name}' has not run since this job's last success"
        return None


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Depends]
