"""How a setting is stored: by its name and schedule, with each value as two integer columns."""

from typing import Any

from jobguard.model.job import Alert
from jobguard.model.settings import (
    DeleteLevel,
    EmailAlert,
    Enabled,
    FirstStart,
    PageAlert,
    ScheduleEnabled,
    ScheduleStart,
    Setting,
)

_SETTINGS = {each.name: each for each in (EmailAlert, PageAlert, Enabled, DeleteLevel, ScheduleStart, ScheduleEnabled)}


def setting_of(name: str, schedule_id: int) -> Setting[Any]:
    return _SETTINGS[name](schedule_id)


def value_of(setting: Setting[Any], first: int, second: int) -> Alert | FirstStart | int:
    match setting:
        case EmailAlert() | PageAlert():
            return Alert(level=first, operator_id=second)
        case ScheduleStart():
            return FirstStart(date=first, time=second)
        case Enabled() | ScheduleEnabled():
            return bool(first)
    return first


def columns_of(value: tuple[int, int] | int) -> tuple[int, int]:
    return value if isinstance(value, tuple) else (int(value), 0)
