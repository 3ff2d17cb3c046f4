"""The `catch_up` policy."""

from collections.abc import Iterator

from jobguard.api import Duration, Effect, Facts, Policy, hookimpl, make_up


class CatchUp(Policy):
    """Makes up for scheduled starts that were skipped or missed, by starting the job once as soon as it may run."""

    kind = "catch_up"
    needs_header = False
    makes_up_starts = True

    within: Duration
    """How long after the latest such start the job may still be started. After that, a `missed` notice is sent."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        return make_up(facts, facts.lost, self.within, None if facts.job.enabled else "it is disabled")

    def evidence(self, facts: Facts) -> str:
        if facts.lost is None:
            return "there is no skipped or missed start to make up for since the job last ran"
        start, last_chance = facts.lost.last, facts.lost.last + self.within
        verb = "can" if facts.now <= last_chance else "could"
        return (
            f"the job did not run at {facts.show(start)}; that start {verb} be made up until {facts.show(last_chance)}"
        )


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [CatchUp]
