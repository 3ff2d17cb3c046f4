"""Pausing, resuming, running once and detaching, for a selection of jobs."""

from datetime import datetime
from typing import NamedTuple

from jobguard.config.selector import Selector, chosen
from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.model.header import OURS, on_error_of
from jobguard.model.job import Alert
from jobguard.model.settings import EMAIL, PAGE
from jobguard.model.snapshot import Server, Snapshot
from jobguard.store.store import Action, Store


class ControlResult(NamedTuple):
    job: str
    done: bool
    note: str | None = None


def subjects(store: Store, selector: Selector, action: Action) -> tuple[Server, list[Snapshot]]:
    """The selected jobs that are attached. Naming one that is not is an error, except to detach it."""
    server, snapshots = store.snapshots(every_job=True)
    snapshots = chosen(snapshots, selector)
    if action == "detach":
        return server, [s for s in snapshots if s.enrolment or any(step.name in OURS for step in s.job.steps)]
    for each in snapshots:
        if each.enrolment is None and selector.names(each.job):
            raise JobguardError(f"The job '{each.job.name}' is not attached. Run `jobguard attach` on it.")
    if not (attached := [each for each in snapshots if each.enrolment]):
        raise JobguardError("None of those jobs is attached. Run `jobguard attach` on them.")
    return server, attached


def act(
    store: Store, snapshot: Snapshot, action: Action, reason: str | None, until: datetime | None = None
) -> ControlResult:
    name = snapshot.job.name
    try:
        store.control(action, name, reason, until)
    except UnreachableError:
        raise
    except JobguardError as error:
        return ControlResult(name, False, str(error))
    is_broken = snapshot.enrolment and snapshot.enrolment.incident_since
    if action == "pause" and is_broken and on_error_of(snapshot.job) == "run":
        return ControlResult(
            name, True, f"The guard of '{name}' is broken, so it runs in spite of the pause. Disable it to stop it."
        )
    if action == "detach" and (operator := _lost_operator(store, snapshot)):
        note = f"'{name}' was muted, and its operator '{operator}' no longer exists. Give the job another."
        return ControlResult(name, True, note)
    if action in ("resume", "run_once") and not snapshot.job.enabled:
        return ControlResult(
            name, True, f"'{name}' is disabled, so no schedule starts it. Enable it, or start it by hand."
        )
    return ControlResult(name, True)


def _lost_operator(store: Store, before: Snapshot) -> str | None:
    """The operator of a muted alert that did not come back at `detach`."""
    muted = [each for each in before.overrides if each.setting in (EMAIL, PAGE)]
    if not muted:
        return None
    job = store.snapshot(job_id=before.job.job_id).job
    return next((each.operator for each in muted if each.setting.read(job) == Alert()), None)
