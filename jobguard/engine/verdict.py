"""Whether a start runs, and what a guard error would do to it."""

from collections.abc import Iterator, Sequence

from jobguard.model.changes import Reroute
from jobguard.model.decision import NO_OBJECTION, PAUSE, RUN_ONCE, Opinion, Verdict
from jobguard.model.header import CHECK, VERDICT, error_route
from jobguard.model.job import Job
from jobguard.model.snapshot import Enrolment


def verdict_of(opinions: Sequence[Opinion], run_once: bool) -> Verdict:
    """Any skip skips, and the one that holds longest gives the reason. Without one, any fault is an error.

    A deferral gives the reason only if nothing else skips the start, since only then is the start made up.
    """
    enforced = [each for each in opinions if each.enforced]
    skips = [(skip, each.policy) for each in enforced if (skip := each.skip(run_once=run_once))]
    if skips:
        skip, policy = max(skips, key=lambda each: (not each[0].deferred, each[0].end, each[1] != PAUSE))
        return Verdict("skip", skip.reason, policy, skip.until)
    for opinion in enforced:
        if opinion.fault:
            return Verdict("error", opinion.fault, opinion.policy)
    return Verdict("run", RUN_ONCE if run_once else NO_OBJECTION)


def wanted_on_error(by_hand: str | None, opinions: Sequence[Opinion]) -> str:
    return by_hand or ("fail" if any(each.enforced and each.forbids for each in opinions) else "run")


def error_route_changes(job: Job, enrolment: Enrolment, opinions: Sequence[Opinion]) -> Iterator[Reroute]:
    """Keep the verdict step's failure route in line with the policies, unless a person has changed it."""
    check, verdict = job.step(CHECK), job.step(VERDICT)
    if check and verdict and verdict.on_fail.action == enrolment.error_action:
        route = error_route(wanted_on_error(enrolment.on_error, opinions), check)
        if route.action != verdict.on_fail.action:
            yield Reroute(VERDICT, verdict.on_fail, route)
