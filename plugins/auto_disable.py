"""The `auto_disable` policy."""

from collections.abc import Iterator

from jobguard.api import Count, Disable, Effect, Facts, Policy, Skip, count, hookimpl


class AutoDisable(Policy):
    """Disables a job that keeps failing, and skips that start. Started by hand while disabled, it runs."""

    kind = "auto_disable"
    needs_header = False
    gives_way = True

    failures: Count
    """The streak at which the job is disabled."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        if facts.job.enabled and facts.record.streak >= self.failures:
            reason = f"{count(facts.record.streak, 'failure')} in a row"
            yield Disable(reason)
            yield Skip(f"disabled after {reason}", lost=False)

    def evidence(self, facts: Facts) -> str:
        return f"the streak is {facts.record.streak}; the job is disabled at {self.failures}"


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [AutoDisable]
