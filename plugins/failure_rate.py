"""The `failure_rate` policy."""

from collections.abc import Iterator
from typing import Annotated

from jobguard.api import Duration, Effect, Facts, Notify, Policy, Remember, Whole, count, format_duration, hookimpl


class FailureRate(Policy):
    """Sends `failure_rate` once when failures come close together, with or without successes between."""

    kind = "failure_rate"
    needs_header = False

    failures: Annotated[int, Whole(1, 100)]
    """How many failures it takes to send the notice."""
    within: Duration
    """How close together they must be, from the end of the first failed run to the end of the last."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        ends = facts.record.failure_times
        tripped = bool(facts.memory.get("tripped"))
        new = sum(run.is_failure for run in facts.finished)
        for last in range(len(ends) - new, len(ends)):
            first = last + 1 - self.failures
            close = first >= 0 and ends[last] - ends[first] <= self.within.total_seconds()
            # History from before the policy counts towards a burst, but a burst that old is not news.
            if close and ends[last] < (facts.since - self.within).timestamp():
                continue
            if close and not tripped:
                failures = count(self.failures, "failure")
                yield Notify("failure_rate", f"The job had {failures} within {format_duration(self.within)}.")
            tripped = close
        if tripped != bool(facts.memory):
            yield Remember({"tripped": True} if tripped else {})

    def evidence(self, facts: Facts) -> str:
        earliest = (facts.now - self.within).timestamp()
        recent = sum(end >= earliest for end in facts.record.failure_times)
        return (
            f"{count(recent, 'failure')} in the last {format_duration(self.within)}; "
            f"a notice is sent when that reaches {self.failures}"
        )


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [FailureRate]
