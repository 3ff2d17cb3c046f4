"""The `protect` policy."""

from collections.abc import Iterable

from jobguard.api import Effect, Facts, Policy, hookimpl


class Protect(Policy):
    """Exempts a job from any window, delay, pause, stop, `auto_disable` or `auto_delete` not naming it exactly."""

    kind = "protect"
    needs_header = False
    protects = True

    def decide(self, facts: Facts) -> Iterable[Effect]:
        return ()

    def evidence(self, facts: Facts) -> str:
        return (
            "windows, delays, pauses, stops, auto_disable and auto_delete apply only if they give the job's exact name"
        )


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Protect]
