"""The `auto_disable` policy."""

from collections.abc import Iterator

from jobguard.api import Count, Disable, Effect, Facts, Policy, Skip, count, hookimpl


class AutoDisable(Policy):
    """Disables a job that keeps failing, at the next sweep or check. If it is a check, that start is skipped.

    You can still start the job by hand. Only a person enables it again, which resets its count of failures.
    """

    kind = "auto_disable"
    needs_header = False
    gives_way = True

    failures: Count
    """How many failures in a row disable the job."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        if facts.job.enabled and facts.record.streak >= self.failures:
            reason = f"{count(facts.record.streak, 'failure')} in a row"
            yield Disable(reason)
            yield Skip(f"disabled after {reason}", lost=False)

    def evidence(self, facts: Facts) -> str:
        return f"{count(facts.record.streak, 'failure')} in a row so far; the job is disabled after {self.failures}"


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [AutoDisable]
