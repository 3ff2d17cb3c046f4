"""Finds which timetable each job with a header in T-SQL should have, and writes those that are new."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jobguard.engine.opinions import Selected, Selection
from jobguard.engine.queueing import with_misfits
from jobguard.engine.situation import Situation
from jobguard.engine.timetabling import Draft
from jobguard.model.snapshot import Server, Snapshot
from jobguard.store import timetables
from jobguard.store.encode import new_token
from jobguard.store.operations import Call
from jobguard.store.store import Store


class Choice(NamedTuple):
    timetable_id: int
    write: Call | None = None
    """What stores the timetable, if it is a new one."""
    failed: Sequence[Selected] = ()


class Timetables:
    """One serves a whole sweep or `attach`, so that jobs with the same answers share a timetable."""

    def __init__(self) -> None:
        self._choices: dict[str, Choice] = {}
        self._unwritten: list[Call] = []
        self._replacements: dict[tuple[int | None, int], list[str]] = defaultdict(list)

    def choose(self, snapshot: Snapshot, policies: Sequence[Selected]) -> Choice:
        draft, own = Draft(Situation(snapshot, policies=policies), policies), snapshot.timetable
        if own and own.fingerprint == draft.fingerprint and own.is_good_at(snapshot.server.now):
            return Choice(own.id, failed=draft.failed)
        if draft.fingerprint not in self._choices:
            self._choices[draft.fingerprint] = self._find_or_make(draft, snapshot.server)
        return self._choices[draft.fingerprint]

    def _find_or_make(self, draft: Draft, server: Server) -> Choice:
        for stored in server.timetables.values():
            if stored.fingerprint == draft.fingerprint and stored.is_good_at(server.now):
                return Choice(stored.id, failed=draft.failed)
        new_id = new_token()
        self._unwritten.append(timetables.write(new_id, draft.finish()))
        return Choice(new_id, self._unwritten[-1], draft.failed)

    def review(self, snapshot: Snapshot, selection: Selection) -> Selection:
        """For a sweep, which then calls `write`. Returns the selection with the faults that have come to light."""
        had = snapshot.enrolment and snapshot.enrolment.timetable_id
        choice = self.choose(snapshot, with_misfits(selection.policies, snapshot))
        if choice.timetable_id != had:
            self._replacements[had, choice.timetable_id].append(snapshot.job.job_id)
        failed = {each.name: each for each in choice.failed}
        policies = (
            each._replace(fault=failed[each.name].fault, crash=failed[each.name].crash) if each.name in failed else each
            for each in selection.policies
        )
        return selection._replace(policies=tuple(policies)) if failed else selection

    def write(self, store: Store) -> None:
        """No round trip if nothing has changed."""
        replacements, self._replacements = self._replacements, defaultdict(list)
        while self._unwritten:
            store.run(self._unwritten[-1:])
            self._unwritten.pop()
        if replacements:
            store.run([each for ids, job_ids in replacements.items() for each in timetables.replace(job_ids, *ids)])
