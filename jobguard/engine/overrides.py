"""Turns the settings that policies want into changes, and undoes those that nobody wants any more."""

from collections.abc import Iterator, Mapping
from typing import Any

from jobguard.model.changes import Change, OverrideSetting, RestoreSetting
from jobguard.model.effects.base import Want
from jobguard.model.settings import ENABLED, Setting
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
