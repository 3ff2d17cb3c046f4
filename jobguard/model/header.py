"""The steps that jobguard puts in front of a job, and how they must be wired."""

from collections.abc import Sequence

from jobguard.model.job import GO_TO, QUIT_FAILURE, QUIT_SUCCESS, Job, Route, Step

CHECK, VERDICT, DRAIN = "jobguard check", "jobguard verdict", "jobguard drain"
OURS = (CHECK, VERDICT, DRAIN)
EXIT_SKIP = 10


def own_steps(steps: Sequence[Step]) -> list[Step]:
    """The steps and routes that a job has once jobguard's steps are gone."""
    ours = [step.step_id for step in steps if step.name in OURS]

    def number(step_id: int) -> int:
        return step_id - sum(each < step_id for each in ours)

    def route(step: Step, old: Route, otherwise: int) -> Route:
        # A jump to one of ours lands on the step after it, which can be the step that jumps.
        new = Route(old.action, number(old.step_id))
        return Route(otherwise) if new == Route(GO_TO, number(step.step_id)) else new

    return [
        step._replace(
            step_id=number(step.step_id),
            on_success=route(step, step.on_success, QUIT_SUCCESS),
            on_fail=route(step, step.on_fail, QUIT_FAILURE),
        )
        for step in steps
        if step.name not in OURS
    ]


def own_start(steps: Sequence[Step], start_step: int, recorded: int | None) -> int:
    """The start step that a job has once jobguard's steps are gone.

    That is the one a person chose since `attach`, else the one recorded then, else (for a job scripted
    from another server) the one that the header leads to.
    """
    ours = {step.step_id: step for step in steps if step.name in OURS}
    if start_step in ours and recorded:
        # Steps that have been put in front of the header, or into it, do not count.
        intruders = max(ours) - len(ours)
        return max(1, min(recorded + intruders, len(steps) - len(ours)))
    for _ in ours:
        if step := ours.get(start_step):
            start_step = step.target(step.on_success) or 1
    return max(1, start_step - sum(each < start_step for each in ours))


def start_behind_header(steps: Sequence[Step]) -> int | None:
    """The step that a header leads to, numbered without jobguard's steps."""
    ours = [step for step in steps if step.name in OURS]
    target = max((step.target(step.on_success) or 0 for step in ours if step.name != VERDICT), default=0)
    return target - len(ours) if target > len(ours) else None


def error_route(on_error: str, check: Step) -> Route:
    """Where the verdict step goes when it finds no skip."""
    target = check.target(check.on_success)
    return Route(GO_TO, target) if on_error == "run" and target else Route(QUIT_FAILURE)


def on_error_of(job: Job) -> str | None:
    """What a guard error does to the job as it is wired now: `run` or `fail`. None if it has no header."""
    verdict = job.step(VERDICT)
    if verdict is None:
        return None
    return "fail" if verdict.on_fail.action == QUIT_FAILURE else "run"


def leads_to_work(job: Job) -> bool:
    """False when a successful check would end the run with nothing done."""
    check = job.step(CHECK)
    work = {step.step_id for step in job.steps if step.name not in (CHECK, VERDICT)}
    return check is None or check.target(check.on_success) in work
