"""What is wrong with the timetable of a job whose header is in T-SQL."""

from collections.abc import Iterator
from datetime import datetime

from jobguard.engine.opinions import Selection
from jobguard.engine.queueing import with_misfits
from jobguard.engine.situation import Situation
from jobguard.engine.timetabling import Draft
from jobguard.model.snapshot import Snapshot
from jobguard.model.times import show

BEHIND = "is behind its policies, and judges its starts until the next sweep"


def why_unusable(snapshot: Snapshot, at: datetime) -> str | None:
    """Why a start would be a guard error. It completes "Its timetable"."""
    stored = snapshot.timetable
    if snapshot.enrolment is None or not snapshot.enrolment.sql_header:
        return None
    if stored is None or not stored.is_whole or at < stored.starts_at:
        return "is missing or incomplete"
    return f"ended at {show(stored.ends_at, snapshot.server.zone)}" if stored.ends_at <= at else None


def warnings(snapshot: Snapshot, selection: Selection) -> Iterator[str]:
    """Each completes "Its timetable"."""
    stored, now = snapshot.timetable, snapshot.server.now
    if stored is None or why_unusable(snapshot, now):
        return
    if stored.ends_at - now < (stored.ends_at - stored.starts_at) / 2:
        yield f"ends at {show(stored.ends_at, snapshot.server.zone)}, and no sweep has renewed it"
    policies = with_misfits(selection.policies, snapshot)
    if Draft(Situation(snapshot, policies=policies), policies).fingerprint != stored.fingerprint:
        yield BEHIND
