"""Turns the settings that policies want into changes, and undoes those that nobody wants any more."""

from collections.abc import Iterator, Mapping
from typing import Any

from jobguard.engine.situation import Situation
from jobguard.model.changes import Action, Change, OverrideSetting, RestoreSetting
from jobguard.model.effects.base import Want
from jobguard.model.settings import EMAIL, ENABLED, PAGE, Setting
from jobguard.model.snapshot import Snapshot


def setting_changes(snapshot: Snapshot, wants: Mapping[Setting[Any], Want]) -> Iterator[Change]:
    job, applied = snapshot.job, {}
    for override in snapshot.overrides:
        setting = override.setting
        # The row of a disabled job stays until a person enables it, which is how that is noticed.
        is_over = job.enabled if setting == ENABLED else setting not in wants
        if is_over:
            yield RestoreSetting(setting)
        else:
            applied[setting] = override.applied
    for setting, want in wants.items():
        current = setting.read(job)
        changed_by_hand = setting in applied and applied[setting] != current
        if current != want.value and not changed_by_hand:
            yield OverrideSetting(setting, current, want.value, want.policy, want.notice)


def alert_note_changes(situation: Situation) -> Iterator[Change]:
    """A note with no mute behind it came with a script of the job. A mute may be older than the job's header."""
    snapshot = situation.snapshot
    is_muted = bool(snapshot.overrides) and bool(snapshot.override(EMAIL) or snapshot.override(PAGE))
    if snapshot.job.has_alert_note and not is_muted:
        yield Action("alert_note", "gave it back the alerts that were muted when it was scripted")
    elif is_muted and not snapshot.job.has_alert_note and situation.enrolment.header and not situation.header_fault:
        yield Action("alert_note", "noted its muted alerts in its verdict step")
