"""The public API for plugins. The built-in ones import nothing else from jobguard."""

from jobguard.engine.facts import Facts, Outside, Record, Standing, Starts
from jobguard.engine.hooks import hookimpl
from jobguard.engine.make_up import make_up
from jobguard.engine.notifier import Digest, Notifier, Told
from jobguard.engine.policy import Policy
from jobguard.engine.secrets import Secret
from jobguard.engine.settings import Count, Duration, Many, Name, Parsed, Wait, Whole, Zone
from jobguard.engine.workload import (
    BatchWorkload,
    PermanentFailureError,
    ProgramWorkload,
    QueuePolicy,
    Work,
    WorkFailedError,
    Workload,
    as_text,
    fill,
    has_placeholder,
)
from jobguard.model.durations import format_duration, parse_duration
from jobguard.model.effects.base import Effect
from jobguard.model.effects.claim import Claim
from jobguard.model.effects.delete import Delete, why_undeletable
from jobguard.model.effects.disable import Disable
from jobguard.model.effects.move_schedule import MoveSchedule
from jobguard.model.effects.mute import Mute
from jobguard.model.effects.notify import Notify
from jobguard.model.effects.remark import Remark
from jobguard.model.effects.remember import Remember
from jobguard.model.effects.skip import Skip
from jobguard.model.effects.sleep import Sleep
from jobguard.model.effects.start import Start
from jobguard.model.effects.stop import Stop
from jobguard.model.effects.switch_schedule import SwitchSchedule
from jobguard.model.effects.take_place import TakePlace
from jobguard.model.errors import JobguardError
from jobguard.model.job import Job
from jobguard.model.run import Run
from jobguard.model.schedule import Schedule
from jobguard.model.snapshot import QueueDepth
from jobguard.model.text import count
from jobguard.model.times import instant, parse_moment
from jobguard.model.timetable import Condition, HasPlace, HasRequests, IsPrimary
from jobguard.model.windows.calendar import Calendar
from jobguard.model.windows.cron import Cron
from jobguard.model.windows.holiday import Holidays
from jobguard.model.windows.ranges import Hours

__all__ = [
    "BatchWorkload",
    "Calendar",
    "Claim",
    "Condition",
    "Count",
    "Cron",
    "Delete",
    "Digest",
    "Disable",
    "Duration",
    "Effect",
    "Facts",
    "HasPlace",
    "HasRequests",
    "Holidays",
    "Hours",
    "IsPrimary",
    "Job",
    "JobguardError",
    "Many",
    "MoveSchedule",
    "Mute",
    "Name",
    "Notifier",
    "Notify",
    "Outside",
    "Parsed",
    "PermanentFailureError",
    "Policy",
    "ProgramWorkload",
    "QueueDepth",
    "QueuePolicy",
    "Record",
    "Remark",
    "Remember",
    "Run",
    "Schedule",
    "Secret",
    "Skip",
    "Sleep",
    "Standing",
    "Start",
    "Starts",
    "Stop",
    "SwitchSchedule",
    "TakePlace",
    "Told",
    "Wait",
    "Whole",
    "Work",
    "WorkFailedError",
    "Workload",
    "Zone",
    "as_text",
    "count",
    "fill",
    "format_duration",
    "has_placeholder",
    "hookimpl",
    "instant",
    "make_up",
    "parse_duration",
    "parse_moment",
    "why_undeletable",
]
