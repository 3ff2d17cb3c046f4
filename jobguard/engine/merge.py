"""Merges the effects of every policy into one verdict and one set of changes."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from jobguard.engine.opinions import Selected
from jobguard.engine.overrides import Key, Want, reconcile
from jobguard.model.decision import NO_OBJECTION, Change, Notice, Opinion, Verdict
from jobguard.model.effects import Delete, Disable, Effect, MoveSchedule, Mute, SwitchSchedule
from jobguard.model.header import CHECK, VERDICT, error_route
from jobguard.model.job import GO_TO, NEVER, ON_FAILURE, ON_SUCCESS, QUIT_FAILURE, Job
from jobguard.model.snapshot import (
    DELETE_LEVEL,
    EMAIL,
    ENABLED,
    ON_ERROR,
    PAGE,
    SCHEDULE_ENABLED,
    SCHEDULE_START,
    Enrolment,
    QueueDepth,
    Snapshot,
)
from jobguard.model.times import to_msdb

Asked = Sequence[tuple[Selected, Effect]]
_FOREVER = datetime.max.replace(tzinfo=UTC)


def verdict_of(opinions: Sequence[Opinion], run_once: bool) -> Verdict:
    """Any skip skips, and the one that holds longest gives the reason. Without one, any fault is an error."""
    skips = [
        Verdict("skip", skip.reason, opinion.policy, skip.until)
        for opinion in opinions
        if opinion.enforced and (skip := opinion.skip) and (skip.firm or not run_once)
    ]
    if skips:
        return max(skips, key=lambda each: each.until or _FOREVER)
    for opinion in opinions:
        if opinion.enforced and opinion.fault:
            return Verdict("error", opinion.fault, opinion.policy)
    return Verdict("run", "run-once was asked for" if run_once else NO_OBJECTION)


def on_error_of(by_hand: str | None, opinions: Sequence[Opinion]) -> str:
    return by_hand or ("fail" if any(each.enforced and each.forbids for each in opinions) else "run")


def notice_from(selected: Selected, kind: str, text: str) -> Notice:
    policy = selected.policy
    text = f"{text} (Policy '{selected.name}'.)"
    return Notice(kind, text, policy.notify if policy else None)


def setting_changes(
    snapshot: Snapshot, job: Job, queue: QueueDepth | None, asked: Asked, *, starting: bool, held: bool
) -> list[Change]:
    """`job` is the job as configured; `held` says that its next start is certain to be skipped."""
    if not asked and not snapshot.overrides:
        return []
    wants: dict[Key, Want] = {}
    deletion = None
    ours = queue.schedule_id if queue else None
    own = {
        each.schedule_id
        for each in job.schedules
        if not each.shared and each.schedule_id != ours and (job.owner_is_sysadmin or each.owner == job.owner)
    }
    # A moved schedule is put back by the first start after the move, so it needs that start to happen.
    may_move = held and job.enabled and not any(isinstance(effect, Disable) for _, effect in asked)
    for selected, effect in asked:
        if isinstance(effect, Mute):
            for setting, alert in ((EMAIL, job.email), (PAGE, job.page)):
                if alert.level & ON_FAILURE:
                    quiet = (ON_SUCCESS, alert.operator_id) if alert.level & ON_SUCCESS else (NEVER, 0)
                    wants[setting, 0] = Want(quiet, selected.name)
        elif isinstance(effect, Disable):
            notice = notice_from(selected, "disabled", f"Disabled: {effect.reason}. Enable it when it is fixed.")
            wants[ENABLED, 0] = Want((0, 0), selected.name, notice)
        elif isinstance(effect, Delete) and not why_undeletable(job, queue):
            notice = notice_from(selected, "deleted", f"Deleted: {effect.reason}. `jobguard undelete` restores it.")
            deletion = Want((ON_SUCCESS, 0), selected.name, None if snapshot.override(DELETE_LEVEL) else notice)
        elif isinstance(effect, MoveSchedule) and may_move and effect.schedule_id in own:
            key, want = (SCHEDULE_START, effect.schedule_id), Want(to_msdb(effect.start), selected.name)
            wants[key] = min(want, wants.get(key, want))
        elif isinstance(effect, SwitchSchedule) and effect.schedule_id in own:
            wants[SCHEDULE_ENABLED, effect.schedule_id] = Want((int(effect.enabled), 0), selected.name)
    if deletion and not starting:
        return [Change("delete", policy=deletion.policy, notice=deletion.notice)]
    if deletion:
        wants[DELETE_LEVEL, 0] = deletion
    return list(reconcile(snapshot, wants))


def why_undeletable(job: Job, queue: QueueDepth | None) -> str | None:
    if job.maintenance_plan:
        return "it belongs to a maintenance plan"
    return "it has open requests" if queue and queue.open else None


def route_changes(job: Job, enrolment: Enrolment, on_error: str) -> Iterator[Change]:
    """Keep the verdict step's failure route in line with the policies, unless a person has changed it."""
    if enrolment.error_action == (GO_TO if on_error == "run" else QUIT_FAILURE):
        return
    check, verdict = job.step(CHECK), job.step(VERDICT)
    if check and verdict and verdict.on_fail[0] == enrolment.error_action:
        route = error_route(on_error, check)
        if route[0] != verdict.on_fail[0]:
            yield Change("route", ON_ERROR, 0, verdict.on_fail, route)
