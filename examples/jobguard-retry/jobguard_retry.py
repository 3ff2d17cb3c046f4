"""A policy that starts a failed job again from its first step. Agent itself retries only single steps."""

from collections.abc import Iterator
from datetime import timedelta

from jobguard.api import Count, Effect, Facts, Policy, Start, Wait, hookimpl


class Retry(Policy):
    """Starts the whole job again after a failure, a few times in a row at most."""

    kind = "retry"
    needs_header = False

    times: Count = 2
    """How many times in a row."""
    after: Wait = timedelta(minutes=10)
    """How long after the failure."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        work, streak = facts.record.last_work, facts.record.streak
        # A failure from before the policy is not this policy's to put right.
        if work is None or work.result != "failed" or work.ended < facts.since:
            return
        if streak <= self.times and facts.now >= work.ended + self.after:
            yield Start(f"retry {streak} of {self.times}", since=work.ended)


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Retry]
