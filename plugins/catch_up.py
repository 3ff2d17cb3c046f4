"""The `catch_up` policy."""

from collections.abc import Iterator

from jobguard.api import Duration, Effect, Facts, Policy, hookimpl, make_up


class CatchUp(Policy):
    """Starts the job once after a lost start, as soon as nothing would skip it."""

    kind = "catch_up"
    needs_header = False
    makes_up_starts = True

    within: Duration
    """How long after the latest lost start it may still be made up. After that, `missed` is sent."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        return make_up(facts, facts.lost, self.within, None if facts.job.enabled else "it is disabled")

    def evidence(self, facts: Facts) -> str:
        if facts.lost is None:
            return "no start has been lost since the job last worked"
        start, last_chance = facts.lost.last, facts.lost.last + self.within
        verb = "can" if facts.now <= last_chance else "could"
        return f"the start at {facts.show(start)} was lost, and {verb} be made up until {facts.show(last_chance)}"


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [CatchUp]
