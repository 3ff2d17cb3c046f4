"""A job's timetable: its policies' answers, worked out ahead for a header in T-SQL."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from jobguard.model.changes import ClaimTerms
from jobguard.model.effects.claim import Claim
from jobguard.model.effects.skip import Skip
from jobguard.model.run import Objection

REACH = timedelta(days=30)
MOST_STRETCHES = 5000
"""Of those in which some policy objects."""
HOLDER, ERROR = "{holder}", "{error}"
"""What the check fills in."""


class IsPrimary(NamedTuple):
    """This server must be the primary replica of a database."""

    database: str
    otherwise: Skip


class HasPlace(NamedTuple):
    """Fewer than `most` other jobs must hold one of the policy's places. `{holder}` in the reason names one of them."""

    most: int
    otherwise: Skip


class HasRequests(NamedTuple):
    """A request must be due. With none open, the schedule is switched off too."""

    claims: Sequence[Claim]
    if_none_open: Skip
    if_none_due: Skip


Condition = IsPrimary | HasPlace | HasRequests
"""What a header in T-SQL can test at each start."""


class ReplicaTest(NamedTuple):
    name: str
    otherwise: Objection
    if_unknown: Objection


class PlaceTest(NamedTuple):
    name: str
    room: int
    otherwise: Objection


class QueueTest(NamedTuple):
    claims: tuple[ClaimTerms, ...]
    if_none_open: Objection
    if_none_due: Objection


class FreshnessTest(NamedTuple):
    """For a policy whose answer rests on how other jobs stood at the last sweep."""

    job_ids: list[str]
    otherwise: Objection
    if_stale: Objection


Test = FreshnessTest | ReplicaTest | PlaceTest | QueueTest
"""A condition as it is stored."""


class Stretch(NamedTuple):
    starts: datetime
    ends: datetime
    objections: tuple[Objection, ...]


class Timetable(NamedTuple):
    """Its stretches, open ones too, leave no gap. So one that is missing can only be a guard error."""

    fingerprint: str
    """Of all that it was worked out from, except the time. Jobs with the same one share a timetable."""
    renews: datetime
    stretches: Sequence[Stretch]
    tests: Sequence[Test]
    zone: tzinfo
