"""Pausing, resuming, running once and detaching, for a selection of jobs."""

from datetime import datetime
from typing import NamedTuple

from jobguard.config.selector import Selector
from jobguard.model.errors import JobguardError, NoMatchError, UnreachableError
from jobguard.model.header import OURS
from jobguard.model.inspection import command_for, header_fault, overwritten
from jobguard.model.job import Alert
from jobguard.model.settings import EMAIL, PAGE
from jobguard.model.snapshot import Enrolment, Server, Snapshot
from jobguard.model.times import show
from jobguard.runtime.lookup import find_jobs
from jobguard.store.store import Action, Store


class ControlResult(NamedTuple):
    job: str
    done: bool
    note: str | None = None
    paused_until: datetime | None = None
    """The end of all the job's pauses, afterwards."""
    lost_work: tuple[datetime, ...] = ()
    """The first few scheduled starts that a pause keeps from working."""
    next_work: datetime | None = None


class Subject(NamedTuple):
    snapshot: Snapshot
    by_name: bool


def subjects(store: Store, selector: Selector, action: Action) -> tuple[Server, list[Subject]]:
    """The selected jobs that are attached. A pause is about the others too, as is any action that names one."""
    server, snapshots = find_jobs(store, selector)
    found = [Subject(each, selector.names(each.job)) for each in snapshots]
    found = [each for each in found if each.snapshot.enrolment or each.by_name or action == "pause"]
    if not found and action != "detach":
        raise NoMatchError("None of those jobs is attached", ". Run `jobguard attach` on them.")
    return server, found


def act(
    store: Store, subject: Subject, action: Action, reason: str | None, until: datetime | None = None
) -> ControlResult:
    snapshot, name = subject.snapshot, subject.snapshot.job.name
    is_protected = snapshot.enrolment and any(each.protects for each in snapshot.enrolment.policies)
    if action == "pause" and is_protected and not subject.by_name:
        return ControlResult(name, True, f"'{name}' is protected, so it was not paused. Pause it by its exact name.")
    if refusal := _refusal(snapshot, action):
        return ControlResult(name, False, refusal)
    try:
        store.control(action, name, reason, until, by_name=subject.by_name)
    except UnreachableError:
        raise
    except JobguardError as error:
        return ControlResult(name, False, _why_not_held(snapshot, action) or str(error))
    if why := _why_not_held(snapshot, action):
        return ControlResult(name, False, why)
    paused_until = _paused_until(subject, action, until)
    return ControlResult(name, True, _note(store, snapshot, action, paused_until), paused_until)


def _refusal(snapshot: Snapshot, action: Action) -> str | None:
    name = snapshot.job.name
    if action != "detach" and snapshot.enrolment is None:
        left_running = ", so the pause will not stop it from running" * (action == "pause")
        return f"The job '{name}' is not attached{left_running}. Run {command_for('attach', name)}."
    fault = overwritten(snapshot.job.steps)
    if action == "detach" and fault and fault.step in OURS:
        return f"In the job '{name}', {fault.text}. {fault.cure(name, 'detach')}"
    return None


def _why_not_held(snapshot: Snapshot, action: Action) -> str | None:
    fault, name = header_fault(snapshot), snapshot.job.name
    if action == "pause" and fault and not fault.still_skips:
        return f"The pause will not stop '{name}' from running while {fault.text}. {fault.cure(name)}"
    return None


def _paused_until(subject: Subject, action: Action, until: datetime | None) -> datetime | None:
    before = subject.snapshot.enrolment or Enrolment()
    ends = {"pause": [before.paused_until, until], "resume": [None if subject.by_name else before.named_until]}
    return max((end for end in ends.get(action, ()) if end and end > subject.snapshot.server.now), default=None)


def _note(store: Store, snapshot: Snapshot, action: Action, paused_until: datetime | None) -> str | None:
    name = snapshot.job.name
    if action == "resume" and paused_until:
        until, resume = show(paused_until, snapshot.server.zone), command_for("resume", name)
        return f"'{name}' was paused by its exact name, so it stays paused until {until}. To end that, run {resume}."
    if action == "detach" and (operator := _lost_operator(store, snapshot)):
        return f"'{name}' was muted, and its operator '{operator}' no longer exists. Give the job a new operator."
    was_paused_until = snapshot.enrolment.paused_until if snapshot.enrolment else None
    if action == "detach" and was_paused_until and was_paused_until > snapshot.server.now:
        return f"'{name}' was paused until {show(was_paused_until, snapshot.server.zone)}. That pause has ended."
    if action in ("resume", "run_once") and not snapshot.job.enabled:
        return f"'{name}' is disabled, so no schedule starts it. Enable it, or start it by hand."
    return None


def _lost_operator(store: Store, before: Snapshot) -> str | None:
    """The operator of a muted alert that did not come back at `detach`."""
    muted = [each for each in before.overrides if each.setting in (EMAIL, PAGE)]
    if not muted:
        return None
    job = store.snapshot(job_id=before.job.job_id).job
    return next((each.operator for each in muted if each.setting.read(job) == Alert()), None)
