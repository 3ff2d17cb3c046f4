"""The `protect` policy."""

from collections.abc import Iterable

from jobguard.api import Effect, Facts, Policy, hookimpl


class Protect(Policy):
    """Keeps windows, delays, pauses, stops, `auto_disable` and `auto_delete` off jobs that they do not name exactly."""

    kind = "protect"
    needs_header = False
    protects = True

    def decide(self, facts: Facts) -> Iterable[Effect]:
        return ()

    def evidence(self, facts: Facts) -> str:
        return "a window, a delay, a pause, a stop, auto_disable or auto_delete must give the job's exact name"


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [Protect]
