"""Turns the settings that policies want into changes, and undoes those that nobody wants any more."""

from collections.abc import Iterator
from typing import NamedTuple

from jobguard.model.decision import Change, Notice
from jobguard.model.job import Alert, Job, Pair
from jobguard.model.snapshot import DELETE_LEVEL, EMAIL, ENABLED, PAGE, SCHEDULE_ENABLED, SCHEDULE_START, Snapshot

Key = tuple[str, int]


class Want(NamedTuple):
    value: Pair
    policy: str
    notice: Notice | None = None


def settings_of(job: Job) -> dict[Key, Pair]:
    settings: dict[Key, Pair] = {
        (EMAIL, 0): job.email,
        (PAGE, 0): job.page,
        (ENABLED, 0): (int(job.enabled), 0),
        (DELETE_LEVEL, 0): (job.delete_level, 0),
    }
    for each in job.schedules:
        settings[SCHEDULE_START, each.schedule_id] = each.active_start_date, each.active_start_time
        settings[SCHEDULE_ENABLED, each.schedule_id] = int(each.enabled), 0
    return settings


def as_configured(snapshot: Snapshot) -> Job:
    """The job with its overrides undone, except where a person has changed the setting since."""
    job = snapshot.job
    current = settings_of(job) if snapshot.overrides else {}
    for override in snapshot.overrides:
        setting, (first, second) = override.setting, override.original
        if current.get((setting, override.target)) != override.applied:
            continue
        if setting == EMAIL:
            job = job._replace(email=Alert(first, second), operator=override.operator)
        elif setting == PAGE:
            job = job._replace(page=Alert(first, second))
        elif setting == DELETE_LEVEL:
            job = job._replace(delete_level=first)
        elif setting != ENABLED:
            schedules = list(job.schedules)
            at = [each.schedule_id for each in schedules].index(override.target)
            if setting == SCHEDULE_START:
                schedules[at] = schedules[at]._replace(active_start_date=first, active_start_time=second)
            else:
                schedules[at] = schedules[at]._replace(enabled=bool(first))
            job = job._replace(schedules=tuple(schedules))
    return job


def reconcile(snapshot: Snapshot, wants: dict[Key, Want]) -> Iterator[Change]:
    if not wants and not snapshot.overrides:
        return
    current = settings_of(snapshot.job)
    applied = {(each.setting, each.target): each.applied for each in snapshot.overrides}
    for key in list(applied):
        # The row of a disabled job stays until a person enables it, which is how that is noticed.
        over = snapshot.job.enabled if key[0] == ENABLED else key not in wants
        if over:
            del applied[key]
            yield Change("restore", *key)
    for key, want in wants.items():
        changed_by_hand = key in applied and applied[key] != current[key]
        if current[key] != want.value and not changed_by_hand:
            yield Change("override", *key, current[key], want.value, want.policy, want.notice)
