"""Works out a job's timetable, by asking its policies about each time at which their answers may change."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import blake2b
from itertools import chain, groupby
from typing import NamedTuple

from jobguard.engine.facts import Facts
from jobguard.engine.isolation import isolated
from jobguard.engine.opinions import InvalidEffectError, Selected, effects_of
from jobguard.engine.policy import Policy
from jobguard.engine.situation import Situation
from jobguard.engine.workload import QueuePolicy
from jobguard.model.changes import ClaimTerms
from jobguard.model.effects.skip import Skip
from jobguard.model.errors import JobguardError
from jobguard.model.run import Objection
from jobguard.model.times import DAY
from jobguard.model.timetable import (
    ERROR,
    MOST_STRETCHES,
    REACH,
    Condition,
    FreshnessTest,
    HasPlace,
    HasRequests,
    IsPrimary,
    PlaceTest,
    QueueTest,
    ReplicaTest,
    Stretch,
    Test,
    Timetable,
)

_ALWAYS, _NEVER_RESUMED = datetime.min.replace(tzinfo=UTC), datetime(1990, 1, 1, tzinfo=UTC)
_LOOKS_BACK = timedelta(hours=1)
"""For a step that Agent has kept waiting, and a clock that is put back a little."""
_MOST_QUESTIONS = 4 * MOST_STRETCHES


class Timeline(NamedTuple):
    """What one policy has against a start, from each of some times on."""

    changes: tuple[tuple[datetime, tuple[Objection, ...]], ...] = ()
    cut_at: datetime | None = None
    """Where it stops short, for having too many changes."""


class Draft:
    """Enough of a timetable to tell whether a stored one is still right, which is cheap to find at every sweep.

    The policies that go by the clock alone are not asked until `finish`.
    """

    def __init__(self, situation: Situation, policies: Sequence[Selected]) -> None:
        self._situation, server = situation, situation.snapshot.server
        self._now, self._end = server.now.replace(microsecond=0), server.now.replace(microsecond=0) + REACH + DAY
        self._by_the_clock: list[Selected] = []
        self._timelines: list[Timeline] = []
        self._tests: list[Test] = []
        self.failed: list[Selected] = []
        """The policies that have failed when they were asked ahead, each with its fault."""
        for selected in policies:
            self._take_in(selected)
        settings = [(each.name, json.dumps(each.copy.definition, sort_keys=True)) for each in self._by_the_clock]
        inputs = str(server.zone), settings, self._timelines, self._tests
        self.fingerprint = blake2b(repr(inputs).encode(), digest_size=16).hexdigest()

    def finish(self) -> Timetable:
        begin, failed_before = self._now - _LOOKS_BACK, len(self.failed)
        by_the_clock = [self._timeline(each, begin) for each in self._by_the_clock]
        timelines = [*by_the_clock, *self._timelines]
        end = min([self._end, *(each.cut_at for each in timelines if each.cut_at)])
        stretches = list(_stretches(timelines, begin, end))
        lasts = min(DAY, (stretches[-1].ends - self._now) / 4)
        if len(self.failed) > failed_before:  # The fingerprint will not show when that has ended.
            lasts = timedelta()
        return Timetable(
            self.fingerprint, self._now + lasts, stretches, self._tests, self._situation.snapshot.server.zone
        )

    def _take_in(self, selected: Selected) -> None:
        policy = selected.policy
        if policy is None or selected.fault:
            self._timelines.append(_failing(selected))
            return
        if type(policy).conditions is not Policy.conditions and not self._still_polls(selected):
            try:
                self._tests += isolated(type(policy).__module__, partial(self._tests_of, selected, policy))
            except JobguardError as error:
                self._timelines.append(self._fail(selected, error))
        if selected.others and policy.answers_ahead():
            self._tests.append(_freshness_test(selected))
        if policy.goes_by_the_clock:
            self._by_the_clock.append(selected)
        elif policy.answers_ahead():
            timeline = self._timeline(selected, self._now)
            self._timelines += [timeline] if timeline.cut_at or any(found for _, found in timeline.changes) else []

    def _still_polls(self, selected: Selected) -> bool:
        """Until a sweep has closed the requests that polling served, they must not be claimed."""
        is_enforced_queue = selected.enforced and isinstance(selected.policy, QueuePolicy)
        return is_enforced_queue and self._situation.state.queue_mode == "observed"

    def _tests_of(self, selected: Selected, policy: Policy) -> list[Test]:
        return [_test(selected, each) for each in policy.conditions()]

    def _timeline(self, selected: Selected, begin: datetime) -> Timeline:
        facts = replace(self._situation.facts(selected, begin, starting=True), run_once=False, finished=())
        try:
            return isolated(type(selected.policy).__module__, partial(self._ask_ahead, selected, facts))
        except JobguardError as error:
            return self._fail(selected, error)

    def _fail(self, selected: Selected, error: JobguardError) -> Timeline:
        self.failed.append(selected.failed(error))
        return _failing(self.failed[-1])

    def _ask_ahead(self, selected: Selected, facts: Facts) -> Timeline:
        assert selected.policy is not None
        changes = [(_ALWAYS, self._objections(selected, facts))]
        times = _in_order(selected.policy.changes_ahead(facts, self._end), facts.now, self._end)
        for asked, at in enumerate(times):
            if asked >= _MOST_QUESTIONS or len(changes) > 2 * MOST_STRETCHES:
                return Timeline(tuple(changes), cut_at=at)
            objections = self._objections(selected, replace(facts, now=at))
            if objections != changes[-1][1]:
                changes.append((at, objections))
        return Timeline(tuple(changes))

    def _objections(self, selected: Selected, facts: Facts) -> tuple[Objection, ...]:
        """A skip that a `resume` would end says which was the last, so that the check can tell of a newer one."""
        assert selected.policy is not None
        skips = [each for each in effects_of(selected.policy, facts) if isinstance(each, Skip)]
        if not skips or selected.policy.goes_by_the_clock:
            return tuple(_objection(selected, each) for each in skips)
        after_a_resume = effects_of(selected.policy, replace(facts, resumed=facts.now))
        last_resume = self._situation.enrolment.resumed or _NEVER_RESUMED
        return tuple(
            _objection(selected, each)._replace(last_resume=None if each in after_a_resume else last_resume)
            for each in skips
        )


def _in_order(times: Iterable[datetime], begin: datetime, end: datetime) -> Iterator[datetime]:
    latest = _ALWAYS
    for at in times:
        if not isinstance(at, datetime) or at.utcoffset() is None:
            raise InvalidEffectError(f"changes_ahead gave {at!r:.100}, which is not a datetime with a time zone")
        if at < latest:
            raise InvalidEffectError(f"changes_ahead gave {at}, which does not come after the last")
        latest = at = at.astimezone(UTC)
        if at >= end:
            return
        if at > begin:
            yield at


def _stretches(timelines: Sequence[Timeline], begin: datetime, end: datetime) -> Iterator[Stretch]:
    """Each lasts for as long as no policy changes its answer."""
    changes = [(max(at, begin), number, found) for number, each in enumerate(timelines) for at, found in each.changes]
    answers: list[tuple[Objection, ...]] = [()] * len(timelines)
    stretch, shut = Stretch(begin, end, ()), 0
    for at, together in groupby(sorted(changes, key=lambda each: each[:2]), key=lambda each: each[0]):
        if at >= end:
            break
        for _, number, found in together:
            answers[number] = found
        if at > begin:
            yield stretch._replace(ends=at)
            shut += bool(stretch.objections)
        if shut >= MOST_STRETCHES:
            return
        stretch = Stretch(at, end, tuple(sorted(chain(*answers), key=lambda each: each.policy)))
    yield stretch


def _test(selected: Selected, condition: Condition) -> Test:
    match condition:
        case IsPrimary(database, skip):
            return ReplicaTest(database, _objection(selected, skip), _fault(selected, ERROR))
        case HasPlace(most, skip):
            return PlaceTest(selected.place, most, _objection(selected, skip))
        case HasRequests(claims, if_none_open, if_none_due):
            terms = [ClaimTerms(each.method, each.attempts, each.retry_seconds) for each in claims if selected.enforced]
            return QueueTest(tuple(terms), _objection(selected, if_none_open), _objection(selected, if_none_due))
    raise InvalidEffectError(f"conditions gave {condition!r:.100}, which is not a condition")


def _freshness_test(selected: Selected) -> FreshnessTest:
    """The start is deferred, so that the next sweep judges it, and makes it up if it should have run."""
    behind = Skip(
        "this job or one it depends on has run since the last sweep, so the next sweep decides", deferred=True
    )
    stale = _fault(selected, "it cannot tell how the other jobs stand, since no sweep is running")
    return FreshnessTest(
        [each.job.job_id for each in selected.others.values()], _objection(selected, behind), stale._replace(firm=False)
    )


def _objection(selected: Selected, skip: Skip) -> Objection:
    until = skip.until and skip.until.astimezone(UTC)
    verdict = "skip" if selected.enforced else "observe"
    return Objection(
        selected.name,
        verdict,
        skip.reason,
        until,
        skip.firm,
        skip.lost,
        skip.deferred,
        needs_sweep=bool(selected.others),
    )


def _fault(selected: Selected, text: str) -> Objection:
    return Objection(selected.name, "error" if selected.enforced else "observe", text, firm=True)


def _failing(selected: Selected) -> Timeline:
    return Timeline(((_ALWAYS, (_fault(selected, selected.fault or "it failed"),) * selected.enforced),))
